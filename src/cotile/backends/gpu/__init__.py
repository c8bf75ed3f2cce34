"""What the lowering for every GPU shares."""

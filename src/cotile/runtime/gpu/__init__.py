"""What the targets of both GPU vendors share: arguments, drivers and launching."""

"""Low IR that moves tiles: what the lowering of tile ops and of `mma` share."""

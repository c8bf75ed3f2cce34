"""Opening what `cotile export` wrote, through its manifest and its C ABI alone."""

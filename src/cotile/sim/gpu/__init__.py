"""What the emulators of NVIDIA and AMD GPUs share."""

"""The NVIDIA targets: compiling for them, and launching on a GPU or the emulator."""

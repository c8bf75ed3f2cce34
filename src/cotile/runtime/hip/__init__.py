"""The AMD targets: compiling for them, and launching on a GPU or the emulator."""

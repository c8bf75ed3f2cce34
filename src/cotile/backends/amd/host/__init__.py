"""The driver table of `gpu/host/abi.py`, over the HIP runtime."""

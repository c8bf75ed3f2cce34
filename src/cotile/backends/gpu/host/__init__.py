"""The host part of a GPU kernel, as native code over any vendor's driver table."""

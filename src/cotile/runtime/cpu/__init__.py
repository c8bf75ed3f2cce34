"""Loading and calling CPU kernels."""

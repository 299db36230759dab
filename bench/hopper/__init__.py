"""The example kernels, unchanged, on a Hopper GPU."""

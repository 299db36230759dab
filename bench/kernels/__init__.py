"""`warpweave.kernels` on a Hopper GPU."""

"""Generates kernels from seeds, and compares their values with the passes on against off."""

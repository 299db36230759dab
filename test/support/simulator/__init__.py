"""Kernels and programs that check the simulator, and that the simulator checks."""

"""Stands in for the GPU in a process: for PyTorch, benchmarks and pytest."""

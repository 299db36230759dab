"""The stages for NVIDIA's GPUs, and the checks of their machine code."""

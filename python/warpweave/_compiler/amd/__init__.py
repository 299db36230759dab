"""The stages for AMD's GPUs, and the cost of their machine code."""

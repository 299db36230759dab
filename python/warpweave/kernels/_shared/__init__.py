"""What the kernels of several architectures use."""

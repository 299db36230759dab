"""How warpweave attaches to the releases of Triton and PyTorch, and what differs between them."""

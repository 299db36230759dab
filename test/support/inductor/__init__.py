"""Programs for `torch.compile`, and the stand-in for a GPU that lets them run without one."""

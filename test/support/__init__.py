"""What the tests share. It imports nothing itself, as some tests need a process without warpweave or PyTorch."""

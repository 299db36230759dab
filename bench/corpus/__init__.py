"""The kernels of fla, FlagGems, Conch and torchao."""

"""The public functions, as PyTorch operators. Each checks its arguments, and runs the device's kernel."""

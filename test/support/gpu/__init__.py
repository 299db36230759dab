"""The parts of the GPU tests that run in a child process."""

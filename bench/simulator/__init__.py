"""The simulator's time and memory."""

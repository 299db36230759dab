"""Kernels written in TLX. `python -m examples.tlx` runs them in the simulator."""

"""Kernels for sm_100, in TLX. See docs/blackwell.md."""

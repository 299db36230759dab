"""Kernels for sm_90, in TLX. See docs/kernels.md."""

"""Kernels for gfx1250, in Gluon. See docs/gfx1250.md."""

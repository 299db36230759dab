"""Carries IR between stock Triton's passes and ours."""

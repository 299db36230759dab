"""Runs a kernel's clusters, CTAs and partitions."""

"""The benchmarks: `python -m bench SUITE`. See docs/benchmarks.md."""

"""Vector clocks, barriers and happens-before."""

"""Meta's TLX tutorials."""

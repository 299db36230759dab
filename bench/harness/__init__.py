"""What the suites share. It imports none of them."""

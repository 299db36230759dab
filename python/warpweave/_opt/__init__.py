"""What `warpweave opt` does with a file of IR."""

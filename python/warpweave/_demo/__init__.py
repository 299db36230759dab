"""What `warpweave demo` compiles, counts and times."""

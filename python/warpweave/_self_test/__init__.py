"""What `_compat.self_test` runs, in a process of its own."""

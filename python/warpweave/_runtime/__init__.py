"""What launches remember: the keys of caches, and tuned schedules."""

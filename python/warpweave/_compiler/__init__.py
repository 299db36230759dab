"""Our stages of a compile: the schedules, the passes between Triton's, and the checks of the binary."""

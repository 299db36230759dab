"""The cases of TLX, by topic. They run both in the simulator and on a GPU."""

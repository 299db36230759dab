"""The IR as the simulator reads it: ops, types, layouts and source lines."""

"""The passes for AMD."""

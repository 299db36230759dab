"""Runs the launches that another project's code makes: on a GPU, in the simulator, or only through the compiler."""

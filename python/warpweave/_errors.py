"""Errors that the command line shows as a message, with no traceback."""


class UserError(Exception):
    """Bad input or a missing prerequisite."""


class SourceError(UserError):
    """A fault at a place in the user's file, worded as compilers do: `file:line: error: ...`."""

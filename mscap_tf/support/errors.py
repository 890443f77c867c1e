"""The one exception that means "fix your input", as opposed to "report a bug"."""


class InputError(Exception):
    """A file, flag or argument cannot be used. The message is one line that names it and why."""

"""The exceptions that end a command with a message, as opposed to a bug's traceback."""


class InputError(Exception):
    """A file, flag or argument cannot be used. The message is one line that names it and why."""


class Interrupted(Exception):
    """Training was asked to stop, and has saved its state."""

    def __init__(self, signal_number: int, message: str) -> None:
        super().__init__(message)
        self.signal_number = signal_number

"""The ids of the special tokens."""

PAD, START, END, UNKNOWN = range(4)

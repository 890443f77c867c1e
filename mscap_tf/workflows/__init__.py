"""Each command's job as a function."""

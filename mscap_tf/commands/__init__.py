"""One file for each command: its flags and its job."""

"""One reader per layout of caption file. `registry.read_entries` picks the right one."""

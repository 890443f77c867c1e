"""What the commands use: flags, output formats, the demo page, and errors as messages."""

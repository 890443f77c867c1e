"""What the other packages lean on: files, downloads, progress, checks and start-up."""

"""The word-level models: what they share, then a folder for each method."""

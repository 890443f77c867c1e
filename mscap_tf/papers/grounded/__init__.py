"""The built-in `grounded` model, which reads the photo at every word."""

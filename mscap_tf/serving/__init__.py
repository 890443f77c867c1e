"""A model as a SavedModel for TF Serving: photo bytes in, text out, in core ops only."""

"""Photos and clips, from files to upright pixels. Needs no TensorFlow."""

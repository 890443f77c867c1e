"""The modules of the same names one level up, again in TensorFlow's core ops, for `export`."""

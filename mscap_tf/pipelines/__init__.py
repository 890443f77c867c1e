"""Records and features to tf.data batches."""

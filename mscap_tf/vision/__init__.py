"""Photos and clips to feature vectors: decoding, encoders and the feature cache."""

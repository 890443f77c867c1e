"""Pretrained image encoders, which give one feature vector for a picture."""

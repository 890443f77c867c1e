"""Captions from a trained model."""

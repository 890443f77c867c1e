"""Beam search and sampling over a step function. Knows no model."""

"""Beam search, sampling and soft rollouts over a step function. Knows no model."""

"""Captions to scores: overlap metrics, perplexity, style judges and reports."""

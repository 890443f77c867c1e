"""The word-level models: MSCap, StyleNet and the papers' baselines, and what they share."""

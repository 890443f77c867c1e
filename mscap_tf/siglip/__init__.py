"""SigLIP, which encodes photos for word-level models and scores any model's captions."""

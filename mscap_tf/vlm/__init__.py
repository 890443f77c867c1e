"""The default model: SmolVLM describes a photo, then an adapter restyles the description."""

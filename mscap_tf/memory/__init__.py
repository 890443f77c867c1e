"""Captions written beforehand for thousands of scenes, and finding which scene a photo shows."""

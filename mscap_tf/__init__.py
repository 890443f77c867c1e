"""Stylized image captioning."""

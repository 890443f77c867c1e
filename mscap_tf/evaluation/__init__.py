"""Captions to scores. `photo_set.py` and `split.py` are the two jobs of `mscap evaluate`."""

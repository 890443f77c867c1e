"""Bounds on what is read, each well above real use, so that a wrong file fails quickly."""

MAX_FILE_BYTES = 256 * 2**20
"""A caption file or style text. The largest public one, Karpathy's COCO JSON, has 144 MB."""

MAX_LINE_CHARACTERS = 100_000
"""A line of a table or of a style text, where it may be a whole paragraph."""

MAX_JSON_DEPTH = 32
"""Arrays and objects inside one another. Karpathy's layout has six levels."""

MAX_ITEMS = 20_000_000
"""The values in a JSON file or the cells of a table, which take more memory than their text."""

MAX_LINES = 2_000_000
"""COCO's captions, one to a line, take 620,000."""

"""Feature vectors on disk: tables, features files and the cache."""

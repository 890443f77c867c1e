"""The public data sets: where their files lie, how they are fetched and how they are split."""

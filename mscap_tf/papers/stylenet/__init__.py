"""StyleNet (Gan et al. 2017)."""

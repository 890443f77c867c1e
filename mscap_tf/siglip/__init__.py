"""SigLIP, which embeds photos and texts in one space."""

"""The papers' baselines: NIC, fine-tuned copies of it, and multi-task training."""

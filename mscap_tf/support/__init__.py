"""What every package needs: user errors, progress bars and safe file writing."""

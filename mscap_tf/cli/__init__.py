"""What the commands share: flags to configuration, errors to messages."""

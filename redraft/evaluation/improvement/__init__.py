"""Learning rules from what editors did, and testing them on texts that the rules never saw."""

"""Times combdb against other engines on the same files."""

"""Each module is a topic."""

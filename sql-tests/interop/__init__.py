"""Checks combdb's files against real Hive and other tools, in both directions."""

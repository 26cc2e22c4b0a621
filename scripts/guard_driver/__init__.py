"""The program behind scripts/guard."""

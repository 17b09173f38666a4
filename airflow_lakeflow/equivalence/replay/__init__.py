"""Recorded runs against the rules and the translation."""

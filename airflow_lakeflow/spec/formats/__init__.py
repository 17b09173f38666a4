"""The forms in which people keep jobs."""

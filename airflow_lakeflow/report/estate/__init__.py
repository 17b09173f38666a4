"""Views of a migration plan."""

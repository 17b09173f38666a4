"""One scenario in both orchestrators, side by side."""

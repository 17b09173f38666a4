"""Scripts that say how each task ends, in place of its code."""

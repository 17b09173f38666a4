"""A plan as a DAG file."""

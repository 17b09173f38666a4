"""A job's schedule and triggers as a DAG's schedule."""

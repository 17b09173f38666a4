"""A job's tasks and `run_if` as nodes, trigger rules and gates."""

"""Finding the scenarios in which a DAG and its job differ."""

"""What starts a DAG run, and what it tells other DAGs when it ends."""

"""Reading the DAGs that people wrote or edited."""

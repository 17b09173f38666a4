"""What Databricks would refuse when a job is saved."""

"""What a job needs in order to run on Databricks, and what changes there."""

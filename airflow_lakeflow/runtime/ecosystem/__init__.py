"""What a task tells the tools around Airflow: lineage, metrics and results."""

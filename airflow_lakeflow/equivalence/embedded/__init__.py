"""A real Airflow in a child process, apart from the user's own."""

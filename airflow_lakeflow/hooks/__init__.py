"""The Airflow connection as a transport."""

"""What plays a sequence in the embedded Airflow's process."""

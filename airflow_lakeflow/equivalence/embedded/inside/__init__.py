"""What runs in the embedded Airflow's process. Nothing in a deployment may import it."""

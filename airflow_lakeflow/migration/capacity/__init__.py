"""The load on Airflow, the MWAA class that bears it, and the cost."""

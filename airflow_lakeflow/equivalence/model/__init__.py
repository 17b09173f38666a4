"""Lakeflow's and Airflow's rules, over many scenarios at once."""

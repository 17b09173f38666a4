"""Lakeflow against Airflow: the model, the proof, the search, playback and replay."""

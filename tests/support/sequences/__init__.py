"""Seeded sequences of failures, cancels, timeouts, marks, clears and kills, judged by two rules.

A DAG run is green only if its tasks' states make a successful run under Lakeflow's rules, and no work starts
early or twice. `story` plays a seed on a stage: the embedded Airflow (`embedded`) or a real one (`real`).
"""

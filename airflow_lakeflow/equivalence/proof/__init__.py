"""Proving that a DAG and its job agree in every scenario."""

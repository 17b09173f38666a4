"""The backends that run tasks and jobs on the worker: their own code, or a scenario."""

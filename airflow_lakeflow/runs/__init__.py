"""The `Run` record, and the one way to read and write it."""

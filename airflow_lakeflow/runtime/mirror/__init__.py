"""What the tasks of `mode="mirror"` do on a worker."""

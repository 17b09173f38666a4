"""What can be told about a task's code without running it."""

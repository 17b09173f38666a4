"""What past runs say about a job."""

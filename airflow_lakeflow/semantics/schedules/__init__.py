"""When a job runs: cron, periods, data triggers and queueing."""

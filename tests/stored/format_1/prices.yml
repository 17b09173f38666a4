# List prices, limits and assumptions behind `airflow-lakeflow plan`, in USD. None was checked on a live account.
# To change any of them, put just those keys in a file of your own and pass it with --prices.
format: 1
as_of: "2026-09-11"
region: us-east-1

# Prices: a third party's reading of the AWS Price List on the date above.
# Capacities: https://docs.aws.amazon.com/mwaa/latest/userguide/environment-class.html
# waits_per_scheduler is assumed, and stays at or below Airflow's own default of 1,000 for a triggerer.
mwaa:
  storage_per_gb_month: 0.10
  classes:
    mw1.micro:   {per_hour: 0.40, extra_per_hour: 0,     dags: 25,   tasks_per_worker: 3,  max_workers: 1,  schedulers: 1, max_schedulers: 1, waits_per_scheduler: 30}
    mw1.small:   {per_hour: 0.49, extra_per_hour: 0.055, dags: 50,   tasks_per_worker: 5,  max_workers: 25, schedulers: 2, max_schedulers: 5, waits_per_scheduler: 60}
    mw1.medium:  {per_hour: 0.74, extra_per_hour: 0.11,  dags: 250,  tasks_per_worker: 10, max_workers: 25, schedulers: 2, max_schedulers: 5, waits_per_scheduler: 125}
    mw1.large:   {per_hour: 0.99, extra_per_hour: 0.22,  dags: 1000, tasks_per_worker: 20, max_workers: 25, schedulers: 2, max_schedulers: 5, waits_per_scheduler: 250}
    mw1.xlarge:  {per_hour: 1.98, extra_per_hour: 0.44,  dags: 2000, tasks_per_worker: 40, max_workers: 25, schedulers: 2, max_schedulers: 5, waits_per_scheduler: 500}
    mw1.2xlarge: {per_hour: 3.96, extra_per_hour: 0.88,  dags: 4000, tasks_per_worker: 80, max_workers: 25, schedulers: 2, max_schedulers: 5, waits_per_scheduler: 1000}

mwaa_serverless:
  per_task_hour: 0.08
  minimum_seconds: 60
  longest_task_minutes: 60

# Standard workflows. This price dates from 2022.
step_functions:
  per_1000_transitions: 0.025

# Databricks' starting prices, October 2026.
databricks:
  all_purpose_per_dbu: 0.40
  jobs_per_dbu: 0.15

assumptions:
  days_per_month: 31
  task_minutes: 10            # a task of a job that has no history
  worker_seconds: 20          # a deferred task holds a worker this long to launch, and again to finish
  metadata_gb: 5
  dbu_per_hour: 12            # an all-purpose cluster; a job's settings do not give its size
  poll_seconds: 60            # Step Functions asks Databricks this often whether a run has ended
  transitions_per_poll: 3     # wait, ask, choose
  transitions_per_run: 3      # start, run-now, end

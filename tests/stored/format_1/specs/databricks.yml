bundle:
  name: stored

resources:
  jobs:
    orders:
      name: orders
      timeout_seconds: 3600
      parameters:
        - {name: day, default: mon}
      tasks:
        - task_key: extract
          existing_cluster_id: shared
          max_retries: 1
          notebook_task:
            notebook_path: extract.py
            base_parameters: {attempt: "{{task.execution_count}}"}
        - task_key: enough
          depends_on: [{task_key: extract}]
          condition_task: {left: "{{tasks.extract.values.rows}}", op: GREATER_THAN, right: "0"}
        - task_key: warn
          depends_on: [{task_key: enough, outcome: "false"}]
          existing_cluster_id: shared
          notebook_task: {notebook_path: step.py}
        - task_key: load
          depends_on: [{task_key: enough, outcome: "true"}]
          for_each_task:
            inputs: '["eu", "us"]'
            task:
              task_key: load_region
              existing_cluster_id: shared
              notebook_task:
                notebook_path: step.py
                base_parameters: {region: "{{input}}"}
        - task_key: audit
          depends_on: [{task_key: load}]
          existing_cluster_id: shared
          timeout_seconds: 1
          notebook_task: {notebook_path: hang.py}
        - task_key: alert
          depends_on: [{task_key: audit}]
          run_if: AT_LEAST_ONE_FAILED
          existing_cluster_id: shared
          notebook_task: {notebook_path: step.py}
        - task_key: publish
          depends_on: [{task_key: audit}]
          existing_cluster_id: shared
          notebook_task: {notebook_path: step.py}

    month_end:
      name: month_end
      schedule: {quartz_cron_expression: "15 30 6 LW * ?", timezone_id: Europe/London, pause_status: PAUSED}
      tasks:
        - task_key: close
          existing_cluster_id: shared
          notebook_task: {notebook_path: step.py}

    after_close:
      name: after_close
      trigger:
        pause_status: PAUSED
        job_completion:
          jobs: [{workspace_id: "1", job_id: "${resources.jobs.month_end.id}"}]
      tasks:
        - task_key: report
          existing_cluster_id: shared
          notebook_task: {notebook_path: step.py}

    arrivals:
      name: arrivals
      trigger:
        pause_status: PAUSED
        file_arrival: {url: /Volumes/main/raw/in/}
      tasks:
        - task_key: ingest
          existing_cluster_id: shared
          notebook_task: {notebook_path: step.py}

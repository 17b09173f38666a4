format: 1
start_time: 2026-03-02T06:00:00Z
parameters: {day: tue}
tasks:
  extract: {attempts: [failed, success], values: {rows: 3}}
  load_region:
    iterations:
      1: {seconds: 0.5}
  audit: {attempts: [timedout, failed, success], seconds: 0.1}

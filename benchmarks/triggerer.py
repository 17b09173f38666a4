"""`python -m benchmarks.triggerer ours|stock SECONDS RUN_ID...`: real triggers on one event loop.

They start over so many seconds. The program answers each line of input with the time,
its CPU time, and when each trigger fired.
"""

import asyncio
import json
import os
import sys
import time

from airflow.providers.databricks.triggers.databricks import DatabricksExecutionTrigger

from airflow_lakeflow.hooks.connection import connect
from airflow_lakeflow.triggers.run import LakeflowRunTrigger

CONNECTION = "databricks_default"
REPORTS = os.dup(1)
TRIGGERS = {
    "ours": lambda run_id: LakeflowRunTrigger(CONNECTION, {"run_id": run_id}, {}),
    "stock": lambda run_id: DatabricksExecutionTrigger(run_id, CONNECTION),
}


async def main(side, spread, *run_ids):
    async def watch(number, run_id):
        await asyncio.sleep(float(spread) * number / len(run_ids))
        async for _ in TRIGGERS[side](int(run_id)).run():
            fired[run_id] = time.time()

    def report():
        while sys.stdin.readline():
            answer = {"time": time.time(), "cpu": time.process_time(), "fired": dict(fired)}
            os.write(REPORTS, f"\nreport {json.dumps(answer)}\n".encode())
            loop.call_soon_threadsafe(begun.set)
        os._exit(0)

    fired, begun, loop = {}, asyncio.Event(), asyncio.get_running_loop()
    # A triggerer that has been up for a while has made these imports.
    await asyncio.to_thread(lambda: connect(CONNECTION).url)
    if side == "stock":
        _ = TRIGGERS[side](0).hook.user_agent_value
    reporting = asyncio.create_task(asyncio.to_thread(report))
    await begun.wait()
    await asyncio.gather(reporting, *map(watch, range(len(run_ids)), run_ids))


if __name__ == "__main__":
    # The triggers' logs would fill the pipe, which is read only now and then.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    asyncio.run(main(*sys.argv[1:]))

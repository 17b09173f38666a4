"""Airflow's public REST API, as far as a person's actions in the UI go: /api/v2, or /api/v1 on Airflow 2."""

import secrets
import threading
from importlib.metadata import version
from urllib.parse import quote

import httpx

AIRFLOW_3 = not version("apache-airflow").startswith("2.")


class Rest:
    """A `run` is anything with a `dag_id` and a `run_id`. Several threads may share one of these."""

    def __init__(self, url, token=None):
        # On SQLite, two requests at once can each hold what the other waits for.
        self._turn = threading.Lock()
        self._client = httpx.Client(
            base_url=f"{url}/api/{'v2' if AIRFLOW_3 else 'v1'}/",
            headers={"Accept": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {}),
            # The server closes idle connections, and may do so just as one is used again.
            limits=httpx.Limits(max_keepalive_connections=0),
            timeout=180,
            trust_env=False,
        )

    def close(self):
        self._client.close()

    def call(self, method, path, body=None, **query):
        with self._turn:
            response = self._client.request(method, path, json=body, params=query)
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text}"
        return response.json()

    def trigger(self, dag_id, conf=None, logical_date=None, run_id=None):
        """Queue a manual run, and return its id. Without a logical date, it has none on Airflow 3."""
        body = {"dag_run_id": run_id or f"by_hand_{secrets.token_hex(4)}", "conf": conf or {}}
        if logical_date or AIRFLOW_3:
            body["logical_date"] = logical_date and logical_date.isoformat()
        return self.call("POST", f"dags/{dag_id}/dagRuns", body)["dag_run_id"]

    def pause(self, dag_id, paused=True):
        self.call("PATCH", f"dags/{dag_id}", {"is_paused": paused})

    def mark_run(self, run, state):
        """`state` is "failed", "success" or "queued"."""
        self.call("PATCH", _path(run), {"state": state})

    def mark_task(self, run, task_id, state, map_index=-1):
        """`state` is "failed", "success" or "skipped". Airflow also clears the failed tasks below it."""
        body = {"new_state": state} | ({} if AIRFLOW_3 else {"dry_run": False})
        self.call("PATCH", _path(run, task_id, map_index), body)

    def clear(self, run, task_ids=None, *, only_failed=False, downstream=False, upstream=False):
        """Clear some tasks, or else the whole run. Airflow 3 also takes (task id, map index) pairs."""
        if task_ids is None and (AIRFLOW_3 or not only_failed):
            choice = {"only_failed": True} if only_failed else {}
            self.call("POST", f"{_path(run)}/clear", {"dry_run": False, **choice})
            return
        body = {
            "dry_run": False,
            "dag_run_id": run.run_id,
            "reset_dag_runs": True,
            "only_failed": only_failed,
            "include_downstream": downstream,
            "include_upstream": upstream,
        }
        chosen = {} if task_ids is None else {"task_ids": list(task_ids)}
        self.call("POST", f"dags/{run.dag_id}/clearTaskInstances", body | chosen)

    def backfill(self, dag_id, start, end, conf=None):
        """Start a backfill. Only Airflow 3 has this action."""
        dates = {"from_date": start.isoformat(), "to_date": end.isoformat()}
        return self.call(
            "POST", "backfills", {"dag_id": dag_id, "max_active_runs": 4, "dag_run_conf": conf, **dates}
        )

    def task(self, run, task_id, map_index=-1):
        """A task instance's fields."""
        return self.call("GET", _path(run, task_id, map_index))

    def log(self, run, task_id, try_number, map_index=-1):
        """The text of one try's log, with what its trigger wrote."""
        path = f"{_path(run, task_id)}/logs/{try_number}"
        query = {"full_content": True} | ({"map_index": map_index} if map_index >= 0 else {})
        if AIRFLOW_3:
            return "\n".join(map(_line, self.call("GET", path, **query)["content"]))
        response = self._client.get(path, params=query, headers={"Accept": "text/plain"})
        assert response.is_success, response.text
        return response.text


def _path(run, task_id=None, map_index=-1):
    path = f"dags/{run.dag_id}/dagRuns/{quote(run.run_id, safe='')}"
    if task_id:
        path += f"/taskInstances/{task_id}"
    return path if map_index < 0 else f"{path}/{map_index}"


def _line(entry):
    if isinstance(entry, str):
        return entry
    errors = (f"\n{each['exc_type']}: {each['exc_value']}" for each in entry.get("error_detail") or ())
    return f"{entry.get('level', '').upper()} - {entry['event']}{''.join(errors)}"

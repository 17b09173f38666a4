import json
import subprocess
import sys

import pytest

from airflow_lakeflow.errors import InputError
from airflow_lakeflow.spec.documents.limits import MAX_DEPTH, MAX_FILE_BYTES, MAX_TASKS
from airflow_lakeflow.spec.loading import job_from_settings
from tests.support.specs import bundle, job, notebook, read, write

CAPPED = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**29, 2**29))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
from airflow_lakeflow.spec.loading import load_jobs
print(json.dumps([sorted({e.code for e in load_jobs(spec, lenient=True).errors}) for spec in sys.argv[1:]]))
"""


def chained(first, step, count):
    variables = {"v0": {"default": first}}
    variables |= {f"v{n + 1}": {"default": step(f"${{var.v{n}}}")} for n in range(count)}
    return bundle(job(notebook("a", extra=f"${{var.v{count}}}")), variables=variables)["databricks.yml"]


def aliases(first, step, count):
    return f"a0: &a0 {first}\n" + "".join(f"a{n + 1}: &a{n + 1} {step(f'*a{n}')}\n" for n in range(count))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on memory")
def test_each_limit_is_refused_within_a_cap_on_memory_and_time(tmp_path):
    cases = {
        "aliases.yml": ("too-large", aliases("x", lambda last: f"[{', '.join([last] * 9)}]", 30)),
        "long-aliases.yml": ("too-large", aliases("x" * 10**6, lambda last: f"[{f'{last}, ' * 999}]", 1)),
        "merges.yml": (
            "too-large",
            aliases("{k: 1}", lambda last: f"{{<<: {last}, a: {last}, b: {last}}}", 40),
        ),
        "alias-depth.yml": ("too-deep", aliases("x", lambda last: f"[{last}]", 5000)),
        "text.yml": ("too-large", chained("ha", lambda last: last * 9, 30)),
        "lists.yml": ("too-large", chained("ha", lambda last: [last] * 9, 30)),
        "chain.yml": ("too-deep", chained("ha", lambda last: last, 5000)),
        "nesting.yml": ("too-deep", chained("ha", lambda last: [[[[[[[[last]]]]]]]], 60)),
        "flow.yml": ("too-deep", "[\n" * 10**6),
        "block.yml": ("too-deep", "- " * 10**6),
        "deep.json": ("too-deep", '{"a":[' * 10**6),
        "tasks.json": ("too-large", json.dumps(job(*(notebook(f"t{n}") for n in range(MAX_TASKS + 1))))),
        "big.json": ("too-large", ""),
    }
    write(tmp_path, {name: content for name, (_, content) in cases.items()})
    with (tmp_path / "big.json").open("wb") as sparse:
        sparse.truncate(MAX_FILE_BYTES + 1)
    done = subprocess.run(
        [sys.executable, "-c", CAPPED, *cases], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert dict(zip(cases, json.loads(done.stdout), strict=True)) == {
        name: [code] for name, (code, _) in cases.items()
    }


def test_a_job_at_the_limits_is_read(tmp_path):
    tasks = [notebook(f"t{n}", f"t{n + 1}") for n in range(MAX_TASKS - 1)] + [notebook("t9999")]
    tasks[0]["notebook_task"]["base_parameters"] = {"x": "{{tasks.t9999.values.x}}"}
    deep = json.loads("[" * (MAX_DEPTH - 1) + "]" * (MAX_DEPTH - 1))
    assert len(read(tmp_path, {"j.json": json.dumps(job(*tasks, extra=deep))}).one().tasks) == MAX_TASKS


def test_settings_in_memory_that_hold_themselves():
    settings = job()
    settings["extra"] = settings
    with pytest.raises(InputError, match="nested"):
        job_from_settings(settings)

"""What `compare` says about a job's task-by-task translation, and about the same-name mapping."""

from typing import Any, NamedTuple

from airflow_lakeflow.equivalence.coverage import compare_plan, naive_difference
from airflow_lakeflow.equivalence.result import Coverage
from airflow_lakeflow.findings import Finding, Level
from airflow_lakeflow.spec.model import Job
from airflow_lakeflow.translate.options import Options
from airflow_lakeflow.translate.plan import Plan


class Proofs(NamedTuple):
    """The first two are as plan.json has them. A failed proof gives a finding that blocks `mode="tasks"`."""

    proof: dict[str, Any]
    same_name: dict[str, Any]
    findings: list[Finding]


def prove(job: Job, plan: Plan, options: Options) -> Proofs:
    """Check the plan that `options` gave."""
    comparison, naive = compare_plan(job, plan, options), naive_difference(job, options)
    result, example, findings = comparison.coverage.value, None, []
    if comparison.coverage is Coverage.NONE:
        result = "blocked"
    elif not comparison.equal:
        result = "failed"
        example = (
            comparison.differences[0].sentence if comparison.differences else comparison.findings[0].message
        )
        message = (
            f'The translation does not behave as the job does: {example}. Use mode="job", and report this.'
        )
        findings.append(job.finding("proof-failed", Level.BLOCKED, message))
    same_name = {"breaks": naive is not None, "example": naive.sentence if naive else None}
    return Proofs({"result": result, "example": example}, same_name, findings)

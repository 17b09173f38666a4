"""The types of the Jobs API's fields. Source: https://docs.databricks.com/api/workspace/jobs/create.

A field that is not listed passes through as it is.
"""

from typing import NamedTuple, TypeAlias

from airflow_lakeflow.semantics.conditions import OPERATORS
from airflow_lakeflow.semantics.states import RunIf


class Scalar(NamedTuple):
    """A single value. `description` completes "... must be"."""

    description: str


class Integer(NamedTuple):
    """A whole number within bounds."""

    low: int = 0
    high: int = 2**31 - 1


class Choice(NamedTuple):
    """An upper-case word. With no `words` any is taken, as Databricks keeps adding to them."""

    words: tuple[str, ...] = ()


class ListOf(NamedTuple):
    """A list of values of one kind."""

    item: "Kind"


class TextMap(NamedTuple):
    """A mapping of the user's own names to text."""


class Fields(NamedTuple):
    """A mapping with known fields."""

    fields: dict[str, "Kind"]
    required: tuple[str, ...] = ()


Kind: TypeAlias = Scalar | Integer | Choice | ListOf | TextMap | Fields

TEXT = Scalar("text")
EXACT_TEXT = Scalar("a single value")
"""Text that means something even when it is empty."""
TEXT_MAP = TextMap()
BOOLEAN = Scalar("true or false")
NUMBER = Scalar("a number")
OUTCOME = Scalar('"true" or "false"')
INPUTS = Scalar("a JSON array as text")
CALENDAR_TEXT = Scalar("one line of text")
"""Text that is needed before deployment, so it cannot hold a placeholder."""
JOB_ID = Integer(0, 2**63 - 1)


def _record(texts: str = "", /, *required: str, **fields: Kind) -> Fields:
    return Fields({**dict.fromkeys(texts.split(), TEXT), **fields}, required)


def _each(kind: Kind, names: str) -> dict[str, Kind]:
    return dict.fromkeys(names.split(), kind)


_COUNT, _WORD, _TEXTS, _ARGUMENTS = Integer(), Choice(), ListOf(TEXT), ListOf(EXACT_TEXT)
_SOURCE = Choice(("WORKSPACE", "GIT"))
_PAUSE = Choice(("PAUSED", "UNPAUSED"))
_FILE = _record("path", "path", source=_SOURCE)

EVENTS = """on_start on_success on_failure on_duration_warning_threshold_exceeded
    on_streaming_backlog_exceeded on_maintenance_start on_maintenance_complete"""
ALERTS: dict[str, Kind] = {
    "email_notifications": _record(no_alert_for_skipped_runs=BOOLEAN, **_each(_TEXTS, EVENTS)),
    "webhook_notifications": _record(**_each(ListOf(_record("id")), EVENTS)),
    "notification_settings": _record(
        **_each(BOOLEAN, "no_alert_for_skipped_runs no_alert_for_canceled_runs alert_on_last_attempt")
    ),
    "health": _record(
        rules=ListOf(_record("", "metric", "value", metric=_WORD, op=_WORD, value=Integer(0, 2**63 - 1)))
    ),
}

_PLACE = _record("destination region endpoint canned_acl encryption_type kms_key", enable_encryption=BOOLEAN)
_STORAGE = _record(**_each(_PLACE, "abfss dbfs file gcs s3 volumes workspace"))
_CLOUD = _record(
    "zone_id instance_profile_arn google_service_account",
    spot_bid_max_price=NUMBER,
    use_preemptible_executors=BOOLEAN,
    log_analytics_info=_record(),
    **_each(_WORD, "availability ebs_volume_type"),
    **_each(_COUNT, "first_on_demand spot_bid_price_percent boot_disk_size local_ssd_count"),
    **_each(_COUNT, "ebs_volume_count ebs_volume_size ebs_volume_iops ebs_volume_throughput"),
)
CLUSTER = _record(
    """spark_version node_type_id driver_node_type_id instance_pool_id driver_instance_pool_id policy_id
    cluster_name single_user_name""",
    autoscale=_record(min_workers=_COUNT, max_workers=_COUNT),
    cluster_log_conf=_STORAGE,
    init_scripts=ListOf(_STORAGE),
    docker_image=_record("url", basic_auth=_record("username password")),
    workload_type=_record(clients=_record(jobs=BOOLEAN, notebooks=BOOLEAN)),
    ssh_public_keys=_TEXTS,
    **_each(
        _record(alternate_node_type_ids=_TEXTS), "driver_node_type_flexibility worker_node_type_flexibility"
    ),
    **_each(_CLOUD, "aws_attributes azure_attributes gcp_attributes"),
    **_each(TEXT_MAP, "custom_tags spark_conf spark_env_vars"),
    **_each(_WORD, "data_security_mode runtime_engine kind"),
    **_each(_COUNT, "num_workers autotermination_minutes"),
    **_each(BOOLEAN, "apply_policy_default_values enable_elastic_disk enable_local_disk_encryption"),
    **_each(BOOLEAN, "is_single_node use_ml_runtime"),
)
_LIBRARY = _record(
    "whl jar egg requirements",
    maven=_record("coordinates repo", exclusions=_TEXTS),
    **_each(_record("package repo"), "pypi cran"),
)
_SUBSCRIBERS = ListOf(_record("user_name destination_id"))
_REFRESH: dict[str, Kind] = {
    "full_refresh": BOOLEAN,
    **_each(_TEXTS, "refresh_selection full_refresh_selection"),
    **_each(_TEXTS, "refresh_flow_selection reset_checkpoint_selection"),
}
_SQL_SUBJECT = _record(
    "query_id alert_id dashboard_id custom_subject", pause_subscriptions=BOOLEAN, subscriptions=_SUBSCRIBERS
)

TASK = _record(
    "task_key description existing_cluster_id job_cluster_key environment_key environment_variables_key",
    "task_key",
    depends_on=ListOf(_record("task_key", "task_key", outcome=OUTCOME)),
    run_if=Choice(tuple(condition.value for condition in RunIf)),
    max_retries=Integer(-1),
    new_cluster=CLUSTER,
    libraries=ListOf(_LIBRARY),
    compute=_record("hardware_accelerator"),
    **_each(_COUNT, "timeout_seconds min_retry_interval_millis"),
    **_each(BOOLEAN, "disabled retry_on_timeout disable_auto_optimization"),
    **ALERTS,
    notebook_task=_record(
        "notebook_path warehouse_id", "notebook_path", base_parameters=TEXT_MAP, source=_SOURCE
    ),
    spark_python_task=_record("python_file", "python_file", parameters=_ARGUMENTS, source=_SOURCE),
    python_wheel_task=_record("package_name entry_point", parameters=_ARGUMENTS, named_parameters=TEXT_MAP),
    spark_jar_task=_record("main_class_name jar_uri", parameters=_ARGUMENTS, run_as_repl=BOOLEAN),
    spark_submit_task=_record(parameters=_ARGUMENTS),
    dbt_task=_record(
        "catalog schema warehouse_id profiles_directory project_directory", commands=_TEXTS, source=_SOURCE
    ),
    sql_task=_record(
        "warehouse_id", file=_FILE, parameters=TEXT_MAP, **_each(_SQL_SUBJECT, "query alert dashboard")
    ),
    pipeline_task=_record("pipeline_id", parameters=TEXT_MAP, **_REFRESH),
    run_job_task=_record(
        "",
        "job_id",
        job_id=JOB_ID,
        pipeline_params=_record(**_REFRESH),
        **_each(TEXT_MAP, "job_parameters notebook_params python_named_params sql_params"),
        **_each(_ARGUMENTS, "dbt_commands jar_params python_params spark_submit_params"),
    ),
    condition_task=_record("", "op", op=Choice(tuple(OPERATORS)), left=EXACT_TEXT, right=EXACT_TEXT),
    alert_task=_record("alert_id warehouse_id workspace_path", parameters=TEXT_MAP, subscribers=_SUBSCRIBERS),
    dashboard_task=_record(
        "dashboard_id warehouse_id",
        filters=TEXT_MAP,
        subscription=_record("custom_subject", paused=BOOLEAN, subscribers=_SUBSCRIBERS),
    ),
    clean_rooms_notebook_task=_record(
        "clean_room_name notebook_name etag", notebook_base_parameters=TEXT_MAP
    ),
    dbt_cloud_task=_record("connection_resource_name", dbt_cloud_job_id=JOB_ID),
    dbt_platform_task=_record("connection_resource_name dbt_platform_job_id"),
    power_bi_task=_record(
        "connection_resource_name warehouse_id",
        refresh_after_update=BOOLEAN,
        power_bi_model=_record(),
        tables=ListOf(_record()),
    ),
    gen_ai_compute_task=_record(compute=_record(num_gpus=_COUNT), source=_SOURCE),
    ai_runtime_task=_record(deployments=ListOf(_record("command_path", compute=_record()))),
    **_each(_record(), "ai_function_task python_operator_task"),
)
TASK.fields["for_each_task"] = _record(
    "", "inputs", "task", inputs=INPUTS, concurrency=Integer(0, 100), task=TASK
)

_SQL_CONDITION = _record("warehouse_id sql_query_id", file=_FILE, trigger_mode=_WORD)
_SCHEDULE = _record(
    "",
    "quartz_cron_expression",
    "timezone_id",
    quartz_cron_expression=CALENDAR_TEXT,
    timezone_id=CALENDAR_TEXT,
    pause_status=_PAUSE,
    sql_condition=_SQL_CONDITION,
)
_CONTINUOUS = _record(
    pause_status=_PAUSE,
    task_retry_mode=_WORD,
    maintenance_window=_record("timezone_id", start_hour=Integer(0, 23), day_of_week=_WORD),
)
_PACE = _each(_COUNT, "min_time_between_triggers_seconds wait_after_last_change_seconds")
_TRIGGER = _record(
    pause_status=_PAUSE,
    periodic=_record(
        "", "interval", "unit", interval=Integer(1), unit=Choice(("MINUTES", "HOURS", "DAYS", "WEEKS"))
    ),
    file_arrival=_record("url", "url", **_PACE),
    model=_record("securable_name", condition=_WORD, aliases=_TEXTS, **_PACE),
    job_completion=_record(jobs=ListOf(_record("workspace_id job_id")), if_status=_WORD),
    sql_condition=_SQL_CONDITION,
    **_each(_record("", "table_names", table_names=_TEXTS, condition=_WORD, **_PACE), "table_update table"),
)
_PRINCIPAL = "user_name group_name service_principal_name"

JOB = _record(
    "name description budget_policy_id usage_policy_id parent_path",
    tasks=ListOf(TASK),
    job_clusters=ListOf(_record("job_cluster_key", "job_cluster_key", new_cluster=CLUSTER)),
    environments=ListOf(
        _record(
            "environment_key",
            "environment_key",
            spec=_record(
                "client environment_version base_environment", dependencies=_TEXTS, java_dependencies=_TEXTS
            ),
        )
    ),
    environment_variables=ListOf(
        _record("environment_variables_key", spec=_record(files=_TEXTS, variables=TEXT_MAP))
    ),
    parameters=ListOf(_record("name", "name", default=EXACT_TEXT)),
    schedule=_SCHEDULE,
    continuous=_CONTINUOUS,
    trigger=_TRIGGER,
    triggers=ListOf(
        _record(
            schedule=_SCHEDULE,
            continuous=_CONTINUOUS,
            overrides=_record(job_parameters=TEXT_MAP),
            **_TRIGGER.fields,
        )
    ),
    git_source=_record(
        "git_url git_provider git_branch git_tag git_commit",
        git_snapshot=_record(),
        job_source=_record(),
        sparse_checkout=_record(patterns=_TEXTS),
    ),
    max_concurrent_runs=Integer(0, 1000),
    timeout_seconds=_COUNT,
    queue=_record(enabled=BOOLEAN),
    tags=TEXT_MAP,
    run_as=_record(_PRINCIPAL),
    permissions=ListOf(_record(_PRINCIPAL, level=_WORD)),
    deployment=_record("metadata_file_path", kind=_WORD),
    **_each(_WORD, "format edit_mode performance_target"),
    **ALERTS,
)

from tests.support.cli import cli
from tests.support.specs import bundle, job, notebook, write


def test_the_table_lists_every_job_and_errors_exit_2(tmp_path):
    write(
        tmp_path,
        {"a.json": job(notebook("a"), notebook("b", "a")), "b.json": job(notebook("a", "x"), name="bad")},
    )
    result = cli("validate", tmp_path)
    assert result.status == 2
    assert [line.split()[:4] for line in result.out.splitlines()[1:2]] == [["etl", "valid", "2", "1"]]
    assert result.out.splitlines()[2].split()[:2] == ["bad", "error"]
    assert result.err.startswith(f"error: {tmp_path / 'b.json'}:10: bad/a: There is no task 'x'")
    assert cli("validate", tmp_path, "--job", "etl")[::2] == (0, "")


def test_json_holds_the_resolved_settings(tmp_path):
    written = job(notebook("a", libraries=[{"whl": "./dist/*.whl"}]), name="${var.a} ${var.b}")
    write(tmp_path, bundle(written, variables={"a": {}, "b": {}}))
    blocked = cli("validate", tmp_path, "--json", "--var", "a=1")
    assert (blocked.status, [one["code"] for one in blocked.json["findings"]]) == (1, ["missing-variable"])
    result = cli("validate", tmp_path, "--json", "--var", "a=x,y,b=2")
    assert (result.status, result.json["findings"], result.json["jobs"]["etl"]["name"]) == (0, [], "x,y 2")
    assert result.json["jobs"]["etl"]["tasks"][0]["libraries"] == [{"whl": "dist/*.whl"}]


def test_an_incomplete_bundle_exits_1(tmp_path):
    write(tmp_path, {"databricks.yml": {"bundle": {"name": "b"}, "python": {"resources": ["r:load"]}}})
    result = cli("validate", tmp_path)
    assert result.status == 1
    assert "bundle validate -o json" in result.err


def test_a_target_that_does_nothing_gets_a_note(tmp_path):
    result = cli("validate", write(tmp_path, {"a.json": job()}), "-t", "prod")
    assert result.status == 0
    assert "unused-target" in result.err

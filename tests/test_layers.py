"""The shape of the package. `lint-imports` checks the order of its layers."""

from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "airflow_lakeflow"


def test_no_folder_has_more_than_16_modules():
    modules = [path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py") if path.name != "__init__.py"]
    sizes = Counter(str(path.parent) for path in modules)
    assert "operators" in sizes
    assert {folder: size for folder, size in sizes.items() if size > 16} == {}


def test_no_module_is_in_an_import_cycle():
    """Imports in functions and for annotations count too. The `CycleError` names the modules."""
    import grimp  # It comes with import-linter, which the environments for older Airflows lack.

    graph = grimp.build_graph(PACKAGE.name, exclude_type_checking_imports=False, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "airflow_lakeflow.runs.model" in imports["airflow_lakeflow.runs.decode"]
    TopologicalSorter(imports).prepare()

"""The shape of the package. `lint-imports` checks the order of its layers."""

from collections import Counter
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "airflow_lakeflow"


def test_no_folder_has_more_than_16_modules():
    modules = [path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py") if path.name != "__init__.py"]
    sizes = Counter(str(path.parent) for path in modules)
    assert "operators" in sizes
    assert {folder: size for folder, size in sizes.items() if size > 16} == {}

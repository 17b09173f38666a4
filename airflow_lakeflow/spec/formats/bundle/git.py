"""`${bundle.git.*}`, read from the repository's own files, since parsing a DAG starts no process."""

import re
from pathlib import Path

_ORIGIN = re.compile(r'^\s*\[remote "origin"\][^\[]*?^\s*url\s*=\s*(\S+)', re.MULTILINE)
_CREDENTIALS = re.compile(r"^(https?://)[^/]*@")


def git_details(folder: Path) -> dict[str, str]:
    """The `branch`, `commit` and `origin_url` of the repository that holds the folder, if one does."""
    folder = folder.resolve()
    git = next((path / ".git" for path in (folder, *folder.parents) if (path / ".git").exists()), None)
    if git is None:
        return {}
    if git.is_file():  # a linked work tree or a submodule
        git = git.parent / _text(git).removeprefix("gitdir:").strip()
    common = git / _text(git / "commondir")
    head = _text(git / "HEAD")
    origin = _ORIGIN.search(_text(common / "config"))
    details = {"commit": head, "origin_url": _CREDENTIALS.sub(r"\1", origin[1]) if origin else ""}
    if head.startswith("ref: "):
        ref = head.removeprefix("ref: ")
        packed = re.search(rf"^(\w+) {re.escape(ref)}$", _text(common / "packed-refs"), re.MULTILINE)
        details["branch"] = ref.removeprefix("refs/heads/")
        details["commit"] = _text(common / ref) or (packed[1] if packed else "")
    return details


def _text(path: Path) -> str:
    return path.read_text("utf-8", "replace").strip() if path.is_file() else ""

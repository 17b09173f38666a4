"""The shell of every page: one file, with its styles, scripts and data inside."""

import base64
import hashlib
import html
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

ASSETS = Path(__file__).parent / "assets"
_VENDOR = Path(__file__).parent / "vendor"
GRAPH_SCRIPTS = (_VENDOR / "dagre.min.js.LEGAL.txt", _VENDOR / "dagre.min.js", ASSETS / "graph.js")
"""What a page needs in order to call `drawGraph`."""


def render_page(
    title: str, body: str = "", data: Any = None, *, styles: Sequence[Path] = (), scripts: Sequence[Path] = ()
) -> str:
    """A whole page. Its policy lets it run only these scripts and styles, and fetch nothing.

    :param title: plain text.
    :param body: HTML in which users' text is already escaped. The policy ignores `style` attributes.
    :param data: any JSON, which scripts see as `DATA`.
    :param styles: CSS files to follow `base.css`.
    :param scripts: JavaScript files to follow `dom.js`. They share one scope.
    """
    style = "\n".join(path.read_text("utf-8") for path in (ASSETS / "base.css", *styles))
    script = "\n".join(path.read_text("utf-8") for path in (ASSETS / "dom.js", *scripts))
    policy = (
        f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    # A lone surrogate, which JSON allows in a name, has no UTF-8 form.
    heading = html.escape(title).encode(errors="replace").decode()
    # JSON that cannot end, or start a comment in, the script element that holds it.
    embedded = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{heading}</title>
<style>{style}</style>
</head>
<body>
{body or "<noscript>This page draws itself with JavaScript.</noscript>"}
<script type="application/json" id="data">{embedded}</script>
<script>{script}</script>
</body>
</html>
"""


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"

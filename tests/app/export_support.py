"""The functions that docs/export.md shows."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def documented(name):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "export.md").read_text("utf-8"), re.DOTALL)
    (block,) = (block for block in blocks if f"def {name}(" in block)
    return block


def documented_function(name):
    exec(documented(name), names := {})
    return names[name]

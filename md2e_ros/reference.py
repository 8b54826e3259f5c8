"""`make reference`: writes the settings into config/depth.yaml and docs/node.md.

The launch file takes its arguments from the first, as `ros2 launch` runs outside the environment
that can import this package.
"""

import json
import re
from pathlib import Path

from md2e_core.system.strict import constraints
from md2e_ros.settings import FIELDS, GROUPS

ROOT = Path(__file__).parents[1]


def parameter_file() -> str:
    lines = ["# The node's parameters at their defaults.", "/**:", "  ros__parameters:"]
    for name, (_, _, field) in FIELDS.items():
        lines.append(f"    # {field.description}")
        # An empty list has no type, and rcl refuses it.
        lines.append(f"    {'# ' * (field.default == ())}{name}: {json.dumps(field.default)}")
    return "\n".join(lines) + "\n"


def node_page() -> str:
    rows = (
        f"| `{name}` | `{json.dumps(field.default)}` | {constraints(field)} | {GROUPS[group][1]} | "
        f"{field.description} |\n"
        for name, (group, _, field) in FIELDS.items()
    )
    page = (ROOT / "docs/node.md").read_text(encoding="utf-8")
    return re.sub(r"(\| Parameter \|.*\n.*\n)(\|.*\n)+", lambda m: m[1] + "".join(rows), page)


FILES = {ROOT / "config/depth.yaml": parameter_file, ROOT / "docs/node.md": node_page}

if __name__ == "__main__":
    for path, content in FILES.items():
        path.write_text(content(), encoding="utf-8")

"""The node's reference page and its parameter file say what the code does."""

import re
from pathlib import Path

import pytest
import yaml

from md2e_core.messages.outputs import TOPICS
from md2e_core.train.recipe import Recipe
from md2e_ros import reference
from md2e_ros.settings import FIELDS

ROOT = Path(__file__).parents[1]


def rows(page, heading):
    section = (
        (ROOT / "docs" / page)
        .read_text(encoding="utf-8")
        .split(f"## {heading}\n")[1]
        .split("\n## ")[0]
    )
    lines = [line for line in section.splitlines() if line.startswith("| `")]
    return [[cell.strip(" `") for cell in line.strip("|").split("|")] for line in lines]


@pytest.mark.parametrize("path", reference.FILES, ids=lambda path: path.name)
def test_make_reference_has_been_run(path):
    assert path.read_text(encoding="utf-8") == reference.FILES[path]()


def test_every_parameter_is_documented():
    assert [row[0] for row in rows("node.md", "Parameters")] == list(FIELDS)


def test_every_published_topic_is_documented():
    expected = {f"~/{name}": kind for name, (kind, _) in TOPICS.items()}
    assert {row[0]: row[1] for row in rows("node.md", "Publishes")} == expected | {
        "/diagnostics": "DiagnosticArray"
    }


def test_the_parameter_file_holds_the_defaults():
    values = yaml.safe_load((ROOT / "config/depth.yaml").read_text())["/**"]["ros__parameters"]
    assert values | {"cameras": ()} == {
        name: field.default for name, (_, _, field) in FIELDS.items()
    }


def test_every_recipe_key_is_documented():
    assert {
        key.strip("` ") for row in rows("training.md", "Recipes") for key in row[0].split(",")
    } == {"extends", *Recipe.model_fields}


def test_links_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"

"""The published JSON Schema of the jobs file."""

import json
from pathlib import Path

import jsonschema
import pytest
import yaml

ROOT = Path(__file__).parents[2]
SCHEMA = json.loads((ROOT / "docs/jobs.schema.json").read_text())


class Yaml12(yaml.SafeLoader):
    """Reads `on` and dates as text, as Inlay and editors do."""


Yaml12.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)
Yaml12.add_constructor(
    "tag:yaml.org,2002:bool", lambda _, node: {"true": True, "false": False}.get(node.value.lower(), node.value)
)


def test_it_is_current(project):
    assert json.loads(project.command("schema").stdout) == SCHEMA, "run `inlay schema > docs/jobs.schema.json`"


@pytest.mark.parametrize("jobs", sorted(ROOT.glob("examples/*/jobs.yaml")), ids=lambda jobs: jobs.parent.name)
def test_the_examples_are_valid(jobs):
    jsonschema.validate(yaml.load(jobs.read_text(), Yaml12), SCHEMA)


def test_an_unknown_step_is_not():
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"lake": "lake", "jobs": {"t": {"from": "in/", "steps": [{"filtre": "a"}]}}}, SCHEMA)

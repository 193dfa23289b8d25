"""Runs each page's examples in order, as a reader would in the repository's root, and checks its links.

- Each line of an `sh` block is a command. It must succeed, unless its comment says "exits with N".
- A `text` block is what the command before it prints.
- A `yaml` block is saved as jobs.yaml, and must load rows. A list is the steps of a job on the sample orders.
- s3://inlay-demo/ is a bucket in moto that holds events/bucket/.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import textwrap
from functools import cache
from itertools import takewhile
from select import select

import jsonschema
import pytest
import yaml
from aws.step_functions import MACHINE, Machine
from aws.test_doctor import deployed  # noqa: F401
from test_import import csv_source, target

from scripts import ROOT
from scripts.local import LOOPBACK, running

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("examples/**/README.md"))]
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.M | re.S)
SCHEMA = json.loads((ROOT / "docs/jobs.schema.json").read_text())
SAMPLE_JOB = "lake: lake\njobs:\n  orders:\n    from: examples/orders/orders.json\n    steps:\n"

# What can't run here: a pattern, the reason, and the test file that covers it.
ELSEWHERE = [
    (r"^make test$", "it is this suite", None),
    (r"^make bench\b", "it times an optimized build for a long while, and checks its own outputs", None),
    (r"^make deploy JOBS=jobs.yaml$", "it needs AWS", "aws/test_deploy.py"),
    (r"^make deploy SOURCE=\S+ LAKE=\S+ DATABASE=\S+$", "it needs AWS", "aws/test_deploy.py"),
    (r"^make deploy JOBS=jobs.yaml ARTIFACTS=dist$", "it needs AWS and a release", "aws/test_release.py"),
    (r"^make invoke FUNCTION=remap$", "it needs the workspace", "aws/test_invoke.py"),
    (r"^sam build$", "it builds for Lambda; the template is linted", "aws/test_deploy.py"),
    (r"^sam local invoke ConvertFunction --event events/s3.json ", "it needs Docker", "aws/test_invoke.py"),
    (r"^  clicks:\n    from: arn:aws:kinesis:", "only a function reads a stream", "aws/test_streams.py"),
    (
        r"^  (scores|orders|flights|sessions):\n(.*\n){,3} +(from: \{)?(postgres|dynamodb):",
        "it needs a database",
        "databases/test_manual.py",
    ),
    (r"^inlay crawl (postgres|dynamodb)://", "it needs a database", "databases/test_manual.py"),
    (r"^      redshift: \{table: web.clicks,|^COPY .web.\..clicks. ", "it needs Redshift", "databases/test_manual.py"),
]


def name(page):
    return str(page.relative_to(ROOT))


def examples(page):
    """Each command, and each block of another language, as (language, text)."""
    for language, text in FENCE.findall(page.read_text()):
        yield from [("sh", line) for line in text.splitlines() if line] if language == "sh" else [(language, text)]


def matches(pattern, language, text):
    return re.search(pattern, " ".join(shlex.split(text, comments=True)) if language == "sh" else text, re.M)


class Reader:
    """Somebody with a checkout, the command on the path, and an AWS account."""

    def __init__(self, deployment):
        self.deployment, self.account, self.folder = deployment, deployment.account, deployment.folder
        shutil.copytree(ROOT / "examples", self.folder / "examples", ignore=shutil.ignore_patterns("lake"))
        self.deployment.jobs.unlink()
        for sample in (ROOT / "events/bucket").rglob("*.*"):
            self.account.upload(sample.relative_to(ROOT / "events/bucket").as_posix(), sample.read_bytes())
        self.environment = self.account.moto.environment(
            PATH=f"{deployment.inlay.parent}{os.pathsep}{os.environ['PATH']}",
            AWS_ENDPOINT_URL_S3=f"http://{LOOPBACK}:{deployment.relay.server_port}",
            INLAY_MASK_KEY="a key for the manual",
        )

    def own(self, text):
        """With this test's names in place of the manual's."""
        text = re.sub(r"inlay doctor|--on-aws", rf"\g<0> --stack {self.account.bucket}", text)
        text = text.replace("--glue-job orders", f"--glue-job {self.account.bucket}")
        return text.replace("inlay-demo", self.account.bucket).replace(": demo\n", f": {self.account.database}\n")

    def run(self, command):
        options = {"cwd": self.folder, "env": self.environment, "text": True}
        if "--watch" in command:
            # It prints only when it has something to load.
            shutil.rmtree(self.folder / "lake")
            with running(shlex.split(command), stdout=subprocess.PIPE, **options) as watcher:
                assert select([watcher.stdout], [], [], 120)[0], command
                assert watcher.stdout.readline().startswith("Loaded"), command
            return ""
        if command.startswith("make demo"):
            recipe = subprocess.check_output(["make", "--dry-run", "--silent", "demo"], cwd=ROOT, text=True)
            command = "inlay " + recipe.partition(" --bin inlay -- ")[2]
        if "--glue-job" in command:
            nodes = {"in": csv_source(self.account.url("in/"), Name="in"), "out": target("in", Name="out")}
            job = {"Role": "r", "Command": {"Name": "glueetl"}, "CodeGenConfigurationNodes": nodes}
            self.account.glue.create_job(Name=self.account.bucket, **job)
        done = subprocess.run(
            ["bash", "-ec", self.own(command)], capture_output=True, check=False, timeout=120, **options
        )
        stated = re.search(r"# exits with (\d)", command)
        assert done.returncode == (int(stated[1]) if stated else 0), f"{command}\n{done.stdout}{done.stderr}"
        return done.stdout

    def save(self, text):
        if text.startswith("- "):
            text = SAMPLE_JOB + textwrap.indent(text, "      ")
            shutil.rmtree(self.folder / "lake", ignore_errors=True)
        # PyYAML follows YAML 1.1, where a bare `on` is true.
        jsonschema.validate(yaml.safe_load(re.sub(r"\bon:", '"on":', text)), SCHEMA)
        self.deployment.jobs.write_text(self.own(text))
        self.run("inlay check jobs.yaml")

    def load(self):
        if "crawlers:" in self.deployment.jobs.read_text():
            assert json.loads(self.run("inlay crawl jobs.yaml --json"))["tables"]
        else:
            report = json.loads(self.run("inlay run jobs.yaml --json"))
            assert report["rows_out"] > 0
            assert [notice for notice in report["notices"] if "no row has" in notice] == []

    def stand_in_for_a_stack(self):
        self.deployment.create_stack({"Backfill": MACHINE, "PartitionFunction": "partition"})
        function = self.account.function("partition", INLAY_JOBS=self.account.url("lake/_inlay/deployed/jobs.yaml"))
        machine = Machine(self.account, lambda _, payload: function.invoke(payload))
        self.environment["AWS_ENDPOINT_URL_SFN"] = self.account.cleanup.enter_context(machine.serving())


def loads_it(following):
    """Whether the page runs a jobs file itself, before it shows another."""
    return any("inlay run jobs.yaml" in text for _, text in takewhile(lambda one: one[0] != "yaml", following))


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))], ids=name)
def test_the_examples_run(deployed, page):  # noqa: F811
    reader, all_examples, printed = Reader(deployed), list(examples(page)), None
    for at, (language, text) in enumerate(all_examples):
        if language == "yaml":
            reader.save(text)
        if re.match(r"make deploy JOBS=jobs.yaml +#", text):
            reader.stand_in_for_a_stack()
        if any(matches(pattern, language, text) for pattern, _, _ in ELSEWHERE):
            continue
        if language == "sh":
            printed = reader.run(text)
        elif language == "text":
            assert [line.rstrip() for line in printed.splitlines()] == text.splitlines()
        else:
            assert language == "yaml", f"nothing runs this block:\n{text}"
            if not loads_it(all_examples[at + 1 :]):
                reader.load()


@pytest.mark.parametrize(("pattern", "test"), [(pattern, test) for pattern, _, test in ELSEWHERE])
def test_each_exception_is_needed(pattern, test):
    assert any(matches(pattern, *example) for page in PAGES for example in examples(page))
    assert test is None or (ROOT / "tests" / test).exists()


def test_the_commands_in_sentences_exist(inlay):
    @cache
    def help_of(command):
        return subprocess.check_output([inlay, command, "--help"], text=True)

    for page in PAGES:
        for command, rest in re.findall(r"`inlay ([a-z]+)([^`]*)`", FENCE.sub("", page.read_text())):
            assert set(re.findall(r"--[\w-]+", rest)) <= set(re.findall(r"--[\w-]+", help_of(command))), name(page)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=name)
def test_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", FENCE.sub("", page.read_text())):
        linked = page.parent / path if path else page
        assert linked.exists(), path
        assert not anchor or anchor in anchors(linked), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\]\((docs/[\w-]+\.md)", (ROOT / "README.md").read_text()))
    assert listed == {name(page) for page in ROOT.glob("docs/*.md")}

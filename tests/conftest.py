"""Fixtures for all the tests of the built programs."""

import uuid

import pytest
from aws.conftest import account  # noqa: F401
from steps.conftest import project  # noqa: F401

from scripts.local import binary, local_aws


@pytest.fixture(scope="session")
def inlay():
    """The path of the command."""
    return binary("inlay")


@pytest.fixture(scope="session")
def moto():
    """A local S3 and Glue: `moto.client("s3")` for a test, and `moto.environment()` for a process."""
    with local_aws() as aws:
        yield aws


@pytest.fixture
def bucket(moto):
    """The name of a new, empty bucket."""
    name = f"test-{uuid.uuid4().hex[:12]}"
    moto.client("s3").create_bucket(Bucket=name)
    return name

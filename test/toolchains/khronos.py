"""Khronos' tools and headers, for the tests that need them. They are looked for where `spirv-val` is installed."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest


def missing(what):
    """Under CI, a test may not be skipped for want of a tool."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")


def tool(name):
    return shutil.which(name) or missing(name)


def installed(path):
    found = Path(tool("spirv-val")).parents[1] / path
    return found if found.exists() else missing(path)


def header(name):
    return installed(f"include/{name}")


def run(name, given, *options):
    done = subprocess.run([tool(name), *options, "-"], input=given, capture_output=True)
    assert done.returncode == 0 and not done.stderr, done.stderr.decode()
    return done.stdout


def validate(binary):
    run("spirv-val", binary, "--target-env", "vulkan1.2")

"""The package as users install it, run far from this folder."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from support import ROOT
from ulpmap.catalogue import CATALOGUE

pytestmark = pytest.mark.slow


def call(*command, **keywords):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **keywords).stdout


@pytest.fixture
def clone(tmp_path):
    """A repository of the working tree, so that uncommitted changes are tested too."""
    folder = tmp_path / "clone"
    listed = call("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in filter(lambda name: (ROOT / name).is_file(), listed.split("\0")):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Snapshot"]):
        call("git", *identity, *step, cwd=folder)
    return folder


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_runs_the_main_job(clone, tmp_path, source):
    pip = (sys.executable, "-m", "pip", "--quiet")
    if source == "wheel":
        call(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, clone)
        (requirement,) = tmp_path.glob("*.whl")
    else:
        requirement = f"git+{clone.as_uri()}"
    site = tmp_path / "site"
    call(*pip, "install", "--no-deps", "--target", site, requirement)
    shutil.rmtree(clone)
    assert {path.name.split("-")[0] for path in site.iterdir()} == {"bin", "ulpmap"}

    installed = {"env": os.environ | {"PYTHONPATH": str(site)}}
    origin = call(sys.executable, "-c", "import ulpmap._sql as s; print(s.__file__)", **installed)
    assert origin.startswith(str(site))
    rows = json.loads(call(site / "bin" / "ulpmap", "run", "--format=json", **installed))
    expected = {k.name for k in CATALOGUE.values() if k.is_float and k.is_default}
    assert {row["kernel"] for row in rows} == expected

"""The package as users get it: built, and installed away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from email import message_from_bytes

import pytest
import skimage.data
from packaging.requirements import Requirement
from PIL import Image

from tests.conftest import ROOT

EXAMPLE = ROOT / "tests/stored/v1/graphs.jsonl"


def run(*command, folder):
    done = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def environment(folder, *options):
    """The bin folder of a new virtual environment, and the command that installs into it."""
    run(sys.executable, "-m", "venv", "--without-pip", *options, "env", folder=folder)
    programs = folder / "env/bin"
    return programs, [sys.executable, "-m", "pip", "--python", programs / "python", "install", "-q"]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built by way of a source archive, which leaves no build folder in the checkout."""
    folder = tmp_path_factory.mktemp("wheel")
    build = f"from setuptools.build_meta import build_sdist; build_sdist({str(folder)!r})"
    run(sys.executable, "-c", build, folder=ROOT)
    options = "--no-deps", "--no-build-isolation", "--no-cache-dir"
    run(sys.executable, "-m", "pip", "wheel", *options, *folder.glob("*.tar.gz"), folder=folder)
    return next(folder.glob("*.whl"))


def test_pip_sees_the_oldest_torch_that_will_do(wheel):
    [metadata] = zipfile.Path(wheel).glob("*.dist-info/METADATA")
    requirements = map(
        Requirement, message_from_bytes(metadata.read_bytes()).get_all("Requires-Dist")
    )
    [torch] = [requirement for requirement in requirements if requirement.name == "torch"]
    assert "2.6.0" not in torch.specifier and "2.7.0" in torch.specifier
    assert torch.marker.evaluate({"extra": "models"}) and not torch.marker.evaluate({"extra": ""})


def test_an_environment_takes_cuda_when_asked_and_keeps_it(tmp_path):
    for name in ("Makefile", "environment.yml", "setup.py"):
        shutil.copy(ROOT / name, tmp_path)

    def plan():
        return run("make", "--dry-run", "install", folder=tmp_path)

    def finish(time):
        for name in (".venv/.created", ".venv/.installed"):
            (tmp_path / name).touch()
            os.utime(tmp_path / name, (time, time))

    for path in tmp_path.iterdir():
        os.utime(path, (1, 1))
    assert "create_environment.py" in plan() and "--cuda" not in plan()
    (tmp_path / ".venv").mkdir()
    finish(2)
    assert "create_environment.py" not in plan()
    run("make", "install-cuda", "MAKE=true", folder=tmp_path)
    assert "--cuda" in plan()
    os.utime(tmp_path / ".venv/.cuda", (3, 3))
    finish(4)
    assert "create_environment.py" not in plan()
    (tmp_path / "environment.yml").touch()
    assert "--cuda" in plan()


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_beside_detectron2_it_predicts_and_has_the_configs(source, wheel, tmp_path):
    if source == "git" and not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    programs, install = environment(tmp_path, "--system-site-packages")
    package = wheel if source == "wheel" else f"git+{ROOT.as_uri()}"
    run(
        *install,
        "--no-deps",
        "--no-build-isolation",
        "--ignore-installed",
        package,
        folder=tmp_path,
    )

    Image.fromarray(skimage.data.coffee()).save(tmp_path / "coffee.png")
    run(programs / "sgg", "predict", "coffee.png", "--output", "out", folder=tmp_path)
    graph = json.loads((tmp_path / "out/graphs.jsonl").read_text())
    assert "cup" in [box["label"] for box in graph["objects"]] and graph["relations"]

    script = (
        "from sgg_plugin import model_zoo as zoo;"
        "print(zoo.get_config_file('quick/reldn.py'), zoo.get_config('quick/reldn.py').model.width)"
    )
    path, width = run(programs / "python", "-c", script, folder=tmp_path).split()
    assert path.startswith(str(tmp_path)) and width == "128"


def test_without_torch_it_evaluates_inspects_and_converts(wheel, tmp_path):
    programs, install = environment(tmp_path)
    run(*install, "--no-compile", wheel, folder=tmp_path)
    assert not list(tmp_path.glob("env/lib/*/site-packages/torch"))
    sgg = programs / "sgg"

    report = json.loads(run(sgg, "evaluate", EXAMPLE, EXAMPLE, "--json", folder=tmp_path))
    assert report["metrics"]["R@100"] == 100
    run(sgg, "convert", EXAMPLE, "coco.json", "--to", "coco", folder=tmp_path)
    assert json.loads(run(sgg, "inspect", "coco.json", "--json", folder=tmp_path))["relations"] > 0

    Image.new("RGB", (8, 8)).save(tmp_path / "a.png")
    refused = subprocess.run(
        [sgg, "predict", "a.png"], cwd=tmp_path, capture_output=True, text=True
    )
    assert refused.returncode == 1 and "Traceback" not in refused.stderr
    assert "needs torch and detectron2" in refused.stderr

"""What can be checked of the image and of kind without a container engine."""

import re
import tomllib
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
DOCKERFILE = (ROOT / "Dockerfile").read_text()
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())


def test_the_build_context_is_exactly_what_the_wheel_needs():
    rules = [line for line in (ROOT / ".dockerignore").read_text().split("\n") if line[:1] != "#"]
    wheel = PYPROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]
    sources = {Path(each).parts[0] for each in (*wheel["packages"], *wheel["force-include"])}
    files = {"LICENSE", "pyproject.toml", "requirements.txt", PYPROJECT["project"]["readme"]}
    assert rules[0] == "*"
    assert {rule[1:] for rule in rules if rule.startswith("!")} == sources | files


def test_the_environment_runs_on_the_python_that_built_it():
    (base,) = set(re.findall(r"^FROM python:(\d+)\.(\d+)", DOCKERFILE, re.MULTILINE))
    oldest = PYPROJECT["project"]["requires-python"].removeprefix(">=").split(".")
    assert list(map(int, base)) >= list(map(int, oldest))


def test_the_image_runs_our_command_as_the_charts_user():
    values = yaml.safe_load((ROOT / "charts/coldaisle/values.yaml").read_text())
    user = "{runAsUser}:{runAsGroup}".format(**values["podSecurityContext"])
    (script,) = PYPROJECT["project"]["scripts"].keys() & {"coldaisle"}
    assert DOCKERFILE.endswith(f'USER {user}\nENTRYPOINT ["{script}"]\n')


def test_each_kind_worker_has_a_place_of_its_own():
    config = yaml.safe_load((ROOT / "kind-config.yaml").read_text())
    labels = [node["labels"] for node in config["nodes"] if node["role"] == "worker"]
    places = {(each["rack"], each["slot"]) for each in labels}
    assert (config["kind"], config["apiVersion"]) == ("Cluster", "kind.x-k8s.io/v1alpha4")
    assert len(places) == len(labels) > 1
    assert all(isinstance(value, str) for place in places for value in place)

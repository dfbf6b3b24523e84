import subprocess
import sys

import pytest
import typer
from typer.testing import CliRunner

from coldaisle.plugin.explain.target import parse_target
from coldaisle.plugin.main import app

# Not pydantic: Typer itself reads options with it.
HEAVY = {"aiohttp", "asyncio", "kubernetes", "numpy", "onnxruntime", "polars", "yaml"}


def commands(command, path=()):
    yield path
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, (*path, name))


COMMANDS = list(commands(typer.main.get_command(app)))


@pytest.mark.parametrize("command", COMMANDS, ids=" ".join)
def test_help_has_examples_and_kubectls_flags_are_taken(command):
    result = CliRunner().invoke(app, [*command, "-n", "x", "--context=c", "--kubeconfig=k", "-h"])
    assert result.exit_code == 0
    assert " ".join(["kubectl coldaisle", *command]) in result.output.partition("Examples:")[2]


def test_help_imports_no_heavy_library():
    script = f"""
import sys
from coldaisle.plugin.main import app
for command in {COMMANDS}:
    app([*command, "--help"], standalone_mode=False)
print(*sys.modules, file=sys.stderr)
"""
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "typer" in ran.stderr.split()
    assert HEAVY.intersection(ran.stderr.split()) == set()


@pytest.mark.parametrize(
    ("words", "kind"),
    [("x", None), ("pod/x", "pod"), ("po x", "pod"), ("Nodes/x", "node"), ("no/x", "node")],
)
def test_a_target_is_written_as_for_kubectl(words, kind):
    assert parse_target(words.split(), "shop") == (kind, "x", "shop")


@pytest.mark.parametrize(
    ("words", "namespace"),
    [("deploy/x", "a"), ("x y", "a"), ("pod/x/y", "a"), ("pod/", "a"), ("x?y", "a"), ("x", "../a")],
)
def test_anything_else_is_a_mistake_on_the_command_line(words, namespace):
    with pytest.raises(typer.BadParameter):
        parse_target(words.split(), namespace)

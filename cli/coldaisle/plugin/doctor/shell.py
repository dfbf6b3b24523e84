"""Commands that can be pasted: quoted, and aimed at the cluster that was examined."""

import json
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from coldaisle_cluster.api.client import Json
from coldaisle_models.support.groups import batched

_NODES_PER_COMMAND = 10
_PLACEHOLDER_NUMBER = re.compile(r'(?<=:)"\\u0000([A-Z]+)"')


class Quoted(str):
    """A word that is ready for the shell."""


def placeholder(variable: str, before: str = "", after: str = "") -> Quoted:
    """A shell variable for what only the user knows. The command fails until it is set."""
    start, end = (text and shlex.quote(text) for text in (before, after))
    return Quoted(f'{start}"${{{variable}:?}}"{end}')


def placeholder_number(variable: str) -> str:
    """A `placeholder` for a value within a `json_word`."""
    return f"\0{variable}"


def json_word(value: object, before: str = "") -> str:
    text = before + json.dumps(value, separators=(",", ":"))
    found = _PLACEHOLDER_NUMBER.search(text)
    return placeholder(found[1], text[: found.start()], text[found.end() :]) if found else text


@dataclass(frozen=True)
class Shell:
    """Writes kubectl and helm commands that carry the user's --kubeconfig and --context."""

    kubeconfig: Path | None = None
    context: str | None = None

    def kubectl(self, *words: str) -> str:
        return self._line("kubectl", words, "--context")

    def helm(self, *words: str) -> str:
        return self._line("helm", words, "--kube-context")

    def patch(self, *target: str, change: Json) -> str:
        return self.kubectl("patch", *target, "--type=merge", "-p", json_word(change))

    def annotate(self, kind: str, names: Sequence[str], *changes: str) -> list[str]:
        batches = batched(names, _NODES_PER_COMMAND)
        return [self.kubectl("annotate", "--overwrite", kind, *each, *changes) for each in batches]

    def _line(self, program: str, words: Sequence[str], context_flag: str) -> str:
        flags = {"--kubeconfig": self.kubeconfig, context_flag: self.context}
        line = [program, *words, *(f"{flag}={value}" for flag, value in flags.items() if value)]
        return " ".join(word if isinstance(word, Quoted) else shlex.quote(word) for word in line)

"""Commands that can be pasted: quoted, and aimed at the cluster that was examined."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from coldaisle_cluster.api import Json
from coldaisle_models.groups import batched

_NODES_PER_COMMAND = 10


class Quoted(str):
    """A word that is ready for the shell."""


def blank(variable: str, before: str = "", after: str = "") -> Quoted:
    """A value that only the user knows. The shell refuses the command until the variable is set."""
    start, end = (text and shlex.quote(text) for text in (before, after))
    return Quoted(f'{start}"${{{variable}:?}}"{end}')


def merge_patch(patch: Json) -> tuple[str, ...]:
    return "--type=merge", "-p", json.dumps(patch, separators=(",", ":"))


@dataclass(frozen=True)
class Shell:
    kubeconfig: Path | None = None
    context: str | None = None

    def kubectl(self, *words: str) -> str:
        return self._line("kubectl", words, "--context")

    def helm(self, *words: str) -> str:
        return self._line("helm", words, "--kube-context")

    def annotate(self, kind: str, names: Sequence[str], *changes: str) -> list[str]:
        batches = batched(names, _NODES_PER_COMMAND)
        return [self.kubectl("annotate", "--overwrite", kind, *each, *changes) for each in batches]

    def _line(self, program: str, words: Sequence[str], context_flag: str) -> str:
        flags = {"--kubeconfig": self.kubeconfig, context_flag: self.context}
        line = [program, *words, *(f"{flag}={value}" for flag, value in flags.items() if value)]
        return " ".join(word if isinstance(word, Quoted) else shlex.quote(word) for word in line)

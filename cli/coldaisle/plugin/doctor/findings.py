"""What a check can find."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum


class Severity(StrEnum):
    """How bad a finding is, from the best to the worst."""

    OK = "ok"
    NOTE = "note"
    """Worth knowing, and possibly meant."""
    UNKNOWN = "unknown"
    """The check could not be made."""
    WARNING = "warning"
    """Coldaisle does less than it could."""
    ERROR = "error"
    """A part of it does nothing, or pods wait."""

    @property
    def rank(self) -> int:
        return list(Severity).index(self)


OK, NOTE, UNKNOWN, WARNING, ERROR = Severity


@dataclass(frozen=True)
class Finding:
    """One thing that a check found, with its fix."""

    severity: Severity
    reason: str
    """One CamelCase word, for scripts."""
    message: str
    fix: str = ""
    commands: Sequence[str] = ()
    """For a POSIX shell, in order."""
    objects: Sequence[str] = ()
    """All that the message is about."""


Findings = Iterator[Finding]


def passed(message: str) -> Finding:
    """A pass. It is shown only if its check has found nothing worse than a note."""
    return Finding(OK, "Passed", message)

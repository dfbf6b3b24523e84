"""Where the advice is sent."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class AdviceSettings:
    webhook_dir: Path | None = None
    """Holds the cooling controller's `url`, `token` and `ca.crt`. Without it nothing is sent."""

"""Where this version's Helm chart is."""

import importlib.resources
from functools import cache
from pathlib import Path
from typing import Any

import yaml

SCHEDULER_NAME = "coldaisle"
"""That of the chart's kube-scheduler."""


def chart_folder() -> Path:
    """A checkout's own chart comes first: the copy in an editable install goes stale."""
    in_checkout = Path(__file__).parents[2] / "charts" / "coldaisle"
    if in_checkout.is_dir():
        return in_checkout
    return Path(str(importlib.resources.files("coldaisle_chart") / "Chart.yaml")).parent


@cache
def chart_crd(plural: str) -> dict[str, Any]:
    """The definition of one of the custom resources. Callers must not change it."""
    file = chart_folder() / "crds" / f"{plural}.yaml"
    return yaml.load(file.read_text(encoding="utf-8"), yaml.CSafeLoader)

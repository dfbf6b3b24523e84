"""Where this version's Helm chart is."""

import importlib.resources
from pathlib import Path


def chart_folder() -> Path:
    """A checkout's own chart comes first: the copy in an editable install goes stale."""
    in_checkout = Path(__file__).parents[2] / "charts" / "coldaisle"
    if in_checkout.is_dir():
        return in_checkout
    return Path(str(importlib.resources.files("coldaisle_chart") / "Chart.yaml")).parent

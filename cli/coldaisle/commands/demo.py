"""`coldaisle demo`."""

import json
import signal
import time
from contextlib import closing
from functools import partial
from importlib.util import find_spec
from typing import Annotated

from rich.console import Console
from typer import Exit, Option

from coldaisle.console import stderr
from coldaisle_models.support.errors import InputError


def demo(
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
) -> None:
    """Compare Coldaisle with the stock scheduler on a simulated hall.

    Nodes are switched off as the load falls, and started as it returns.
    """
    if not (find_spec("rattler") and find_spec("platformdirs")):
        raise InputError(
            "the demo needs the [lab] extra. Install Coldaisle again from the same place, with it: "
            "pip install '.[lab]' in a checkout, or pip install 'coldaisle[lab] @ URL'"
        )
    started = time.monotonic()

    import asyncio

    from coldaisle.views.demo import Progress, draw
    from coldaisle_lab.demo.script import demo_hall
    from coldaisle_lab.demo.story import run_demo
    from coldaisle_lab.demo.summary import describe, summarize
    from coldaisle_lab.errors import LabError

    hall = demo_hall()
    try:
        with closing(Progress(stderr, partial(describe, hall), started)) as progress:
            summary = summarize(asyncio.run(run_demo(hall, progress)))
            progress.say("Done")
    except LabError as error:
        stderr.print(f"error: {error}")
        raise Exit(1) from None
    except asyncio.CancelledError:
        raise Exit(128 + signal.SIGTERM) from None
    if as_json:
        print(json.dumps(summary, indent=2))
    else:
        draw(summary, Console(highlight=False))

"""`coldaisle demo`."""

import json
import signal
import time
from importlib.util import find_spec
from typing import Annotated

from rich.console import Console
from typer import Exit, Option

from coldaisle.console import stderr
from coldaisle_models.support.errors import InputError


def demo(
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
) -> None:
    """Compare Coldaisle with the stock scheduler on a simulated hall."""
    if not (find_spec("rattler") and find_spec("platformdirs")):
        raise InputError(
            "the demo needs the [lab] extra. Install Coldaisle again from the same place, with it: "
            "pip install '.[lab]' in a checkout, or pip install 'coldaisle[lab] @ URL'"
        )
    started = time.monotonic()

    def say(step: str) -> None:
        stderr.print(f"{time.monotonic() - started:4.0f} s  {step}")

    say("Generating a simulated hall")

    import asyncio

    from coldaisle.views.demo import draw
    from coldaisle_lab.demo.story import run_demo
    from coldaisle_lab.demo.summary import summarize
    from coldaisle_lab.errors import LabError

    try:
        summary = summarize(asyncio.run(run_demo(say)))
    except LabError as error:
        stderr.print(f"error: {error}")
        raise Exit(1) from None
    except asyncio.CancelledError:
        raise Exit(128 + signal.SIGTERM) from None
    say("Done")
    if as_json:
        print(json.dumps(summary, indent=2))
    else:
        draw(summary, Console(highlight=False))

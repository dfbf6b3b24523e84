"""kubectl's flags for choosing a cluster, and running a command against it."""

from __future__ import annotations

import logging
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from coldaisle.console import warn
from coldaisle_models.support.errors import InputError
from coldaisle_models.support.text import printable

if TYPE_CHECKING:
    from coldaisle_cluster.api.client import Api

T = TypeVar("T")


def inherited(context: typer.Context, parameter: typer.CallbackParam, value: Any) -> Any:
    """A flag's value, which as in kubectl may stand before the subcommand or after it."""
    key = f"{__name__}.{parameter.name}"
    if value is not None:
        context.meta[key] = value
    return context.meta.get(key)


Kubeconfig = Annotated[
    Path | None,
    typer.Option(callback=inherited, metavar="FILE", help="The kubeconfig file to use."),
]
Context = Annotated[
    str | None,
    typer.Option(callback=inherited, metavar="NAME", help="The kubeconfig context to use."),
]
Namespace = Annotated[
    str | None,
    typer.Option(
        "--namespace",
        "-n",
        callback=inherited,
        metavar="NAME",
        help="The namespace. Default: the context's.",
    ),
]
IgnoredNamespace = Annotated[str | None, typer.Option("--namespace", "-n", hidden=True)]
"""kubectl takes the flag for things that have no namespace too, and aliases rely on that."""


def with_cluster(
    kubeconfig: Path | None, context: str | None, work: Callable[[Api], Awaitable[T]]
) -> T:
    import asyncio

    from coldaisle_cluster.api.client import ApiError, connect

    logging.basicConfig(handlers=[_Warnings()])
    # The store logs each annotation that it ignores. The commands report those in their own way.
    logging.getLogger("coldaisle_cluster.state.store").setLevel(logging.ERROR)

    async def connected() -> T:
        async with connect(kubeconfig, context) as api:
            try:
                return await work(api)
            except ApiError as error:
                cluster = f"the cluster at {api.configuration.host}"
                causes: dict[int, str] = {
                    0: f"no answer from {cluster}. Is that the right context? {error}",
                    HTTPStatus.UNAUTHORIZED: f"{cluster} does not accept your credentials",
                }
                raise InputError(printable(causes.get(error.status, str(error)))) from None

    return asyncio.run(connected())


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn(record.getMessage())

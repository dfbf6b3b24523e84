"""Reads collections once, as a user who may lack the right to some of them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import NamedTuple

from coldaisle_cluster.api.client import Api, ApiError, Json
from coldaisle_cluster.api.watch import MALFORMED
from coldaisle_models.support.errors import InputError

NODES = "/api/v1/nodes"

DEFAULT_LIMITS = "the default limits are assumed"
NO_READINGS = "no reading is known"


class Gap(NamedTuple):
    """Something that could not be read."""

    resource: str
    """As RBAC names it, such as `nodetelemetries`."""
    cause: str
    consequence: str
    status: int | None = None
    """403 without the right, 404 without the CRD, and None if the content was at fault."""

    def __str__(self) -> str:
        return f"{self.cause}, so {self.consequence}"


class Reader:
    def __init__(self, api: Api) -> None:
        self.api = api
        self.gaps: list[Gap] = []

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(sorted(map(str, self.gaps)))

    def lacks(self, path: str) -> bool:
        return any(gap.status and gap.resource == _resource(path) for gap in self.gaps)

    def require(self, *paths: str) -> None:
        """Refuse to go on without those collections."""
        needed = [_resource(path) for path in paths]
        if causes := sorted(
            gap.cause for gap in self.gaps if gap.status and gap.resource in needed
        ):
            raise InputError(", and ".join(causes))

    async def each(self, path: str, put: Callable[[Json], None], lost: str, **query: str) -> None:
        """Pass each object to `put`. `lost` says what follows if they cannot be read."""
        resource = _resource(path)
        with self._noting_refusal(path, lost):
            async for page in self.api.pages(path, **query):
                for item in page["items"]:
                    try:
                        put(item)
                    except MALFORMED:
                        cause = f"{resource}/{item['metadata']['name']} is malformed"
                        self.gaps.append(Gap(resource, cause, "it is left out"))

    @contextmanager
    def _noting_refusal(self, path: str, lost: str) -> Iterator[None]:
        resource = _resource(path)
        namespace = path.partition("/namespaces/")[2].partition("/")[0]
        scope = f"in namespace {namespace}" if namespace else "across the cluster"
        causes: dict[int, str] = {
            HTTPStatus.FORBIDDEN: f"you may not list {resource} {scope}",
            HTTPStatus.NOT_FOUND: f"the cluster has no {resource} (is the chart installed?)",
        }
        try:
            yield
        except ApiError as error:
            if error.status not in causes:
                raise
            self.gaps.append(Gap(resource, causes[error.status], lost, error.status))


def _resource(path: str) -> str:
    return path.rpartition("/")[2]

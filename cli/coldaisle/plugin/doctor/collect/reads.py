"""Single reads of the cluster. What fails comes back as an UnreadError, and stops nothing else."""

from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import TypeVar

from coldaisle.plugin.doctor.unread import UnreadError
from coldaisle.plugin.reader import scope_of
from coldaisle_cluster.api.client import Api, ApiError, Json, OutageError
from coldaisle_cluster.api.watch import MALFORMED

T = TypeVar("T")


async def attempt(action: str, read: Awaitable[T]) -> T | UnreadError:
    """The result of a read, or why there is none. `action` completes "you may not"."""
    try:
        return await read
    except UnreadError as error:
        return error
    except ApiError as error:
        if error.status == HTTPStatus.FORBIDDEN:
            return UnreadError(f"you may not {action}")
        if error.status == HTTPStatus.NOT_FOUND:
            return UnreadError(f"the cluster has no API to {action}")
        return UnreadError(f"could not {action}: {error}")
    except OutageError as error:
        return UnreadError(f"could not {action}: {error}")
    except MALFORMED:
        return UnreadError(f"could not {action}: the content is malformed")


async def whole_objects(api: Api, path: str, **query: str) -> list[Json] | UnreadError:
    return await listed(api, path, lambda item: item, **query)


async def listed(
    api: Api, path: str, keep: Callable[[Json], T | None], **query: str
) -> list[T] | UnreadError:
    """What `keep` makes of each object. A large collection thus takes little memory."""

    async def read() -> list[T]:
        return [kept async for item in api.each(path, **query) if (kept := keep(item)) is not None]

    return await attempt(f"list {path.rpartition('/')[2]} {scope_of(path)}", read())


async def cached_pods(
    api: Api, keep: Callable[[Json], T | None], **selectors: str
) -> list[T] | UnreadError:
    """Pods from the API server's cache. To fill a page, it would read every pod from etcd."""

    async def read() -> list[T]:
        pods = (await api.get("/api/v1/pods", resourceVersion="0", **selectors))["items"]
        return [kept for pod in pods if (kept := keep(pod)) is not None]

    return await attempt("list pods", read())

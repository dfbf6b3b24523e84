"""Keeps listeners in step with one collection, through outages and past malformed objects."""

import asyncio
import logging
import time
from collections.abc import Callable
from decimal import DecimalException
from http import HTTPStatus

from pydantic import ValidationError

from coldaisle_cluster.api.client import Api, ApiError, Json

logger = logging.getLogger(__name__)

_FIRST_RETRY_SECONDS = 0.25
STALL_SECONDS = 300.0
"""Several times the longest timeout of a request."""

PROBE_SECONDS = 1
"""A watch that hangs may open well, so only an event or a clean end shows that it works again.
After a failure, the server is asked to end it this soon."""

MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
"""What reading JSON of the wrong shape raises, where nothing has checked that shape."""

BAD_VALUE = (ValueError, OverflowError, DecimalException)
"""What reading a watched object may raise. The API server has checked its shape, but lets through
values such as the year 0."""


class Watch:
    """Lists a collection, then watches it, and knows whether it is in step.

    Objects are told apart by `key`, a field of their metadata. One with a bad value is dropped,
    since its old state may be wrong by now, unless `keeps_last_good` is set. Any other error in a
    listener is a bug, and ends the program.
    """

    def __init__(
        self,
        path: str,
        put: Callable[[Json], None],
        drop: Callable[[str], None],
        key: str = "name",
        field_selector: str = "",
        *,
        keeps_last_good: bool = False,
    ) -> None:
        self.path = path
        self.kind = path.rpartition("/")[2]
        self.has_listed = self.has_failed = False
        self.problem: str | None = "not listed yet"
        self.unreadable: set[str] = set()
        self.report_unreadable: Callable[[Json, Exception], None] = self._log_unreadable
        """Called when an object turns unreadable."""
        self.active_at = time.monotonic()
        """When it last asked the API server, or heard from it."""
        self._listeners = [(put, drop)]
        self._keeps_last_good = keeps_last_good
        self._key, self._selector = key, field_selector
        self._keys: set[str] = set()
        self._resource_version: str | None = None

    @property
    def is_stalled(self) -> bool:
        """It has stopped trying, which no outage explains."""
        return time.monotonic() - self.active_at > STALL_SECONDS

    def tell_first(self, put: Callable[[Json], None], drop: Callable[[str], None]) -> None:
        """Add a listener, ahead of the others."""
        self._listeners.insert(0, (put, drop))

    def fail(self, problem: str) -> None:
        if not (self.has_failed and self.problem):
            logger.warning("Cannot watch %s: %s", self.kind, problem)
        self.problem, self.has_failed = problem, True

    def _changed(self, key: str, item: Json) -> None:
        was_unreadable = key in self.unreadable
        self.unreadable.discard(key)
        for put, drop in self._listeners:
            try:
                put(item)
            except BAD_VALUE as error:
                if not was_unreadable:
                    self.report_unreadable(item, error)
                self.unreadable.add(key)
                if not self._keeps_last_good:
                    drop(key)

    def _log_unreadable(self, item: Json, error: Exception) -> None:
        # Only a schema says which field is at fault. Else the traceback must.
        name, trace = item["metadata"]["name"], not isinstance(error, ValidationError)
        logger.warning("Ignoring %s/%s: %s", self.kind, name, error, exc_info=trace)

    def _deleted(self, key: str) -> None:
        self.unreadable.discard(key)
        for _, drop in self._listeners:
            drop(key)

    async def run(self, api: Api) -> None:
        retry_seconds = _FIRST_RETRY_SECONDS
        while True:
            self.active_at = time.monotonic()
            try:
                await self._follow(api, await self._resume(api) or await self.list(api))
                retry_seconds = _FIRST_RETRY_SECONDS
            except ApiError as error:
                if error.status == HTTPStatus.GONE:
                    self._resource_version, self.problem = None, "listing again"
                else:
                    self.fail(str(error))
                await asyncio.sleep(retry_seconds)
                retry_seconds = min(2 * retry_seconds, api.timing.renew_seconds)
            else:
                # A server that ends each watch at once must not be asked without a pause.
                await asyncio.sleep(self.active_at + _FIRST_RETRY_SECONDS - time.monotonic())

    async def _resume(self, api: Api) -> str | None:
        """The version to go on from, which spares listing every object again."""
        if self.problem and self._resource_version:
            # After etcd is restored from a backup, a watch would wait in silence for that version.
            page = await api.get(self.path, fieldSelector=self._selector, limit=1)
            if int(page["metadata"]["resourceVersion"]) < int(self._resource_version):
                self._resource_version = None
        return self._resource_version

    async def list(self, api: Api) -> str:
        """Pass on the whole collection once. Returns its resource version."""
        missing = set(self._keys)
        async for page in api.pages(self.path, fieldSelector=self._selector):
            self.active_at = time.monotonic()
            for item in page["items"]:
                missing.discard(key := item["metadata"][self._key])
                self._keys.add(key)
                self._changed(key, item)
        self._keys -= missing
        for key in missing:
            self._deleted(key)
        self.has_listed, self.problem = True, None
        self._resource_version = page["metadata"]["resourceVersion"]
        return page["metadata"]["resourceVersion"]

    async def _follow(self, api: Api, resource_version: str) -> None:
        seconds = PROBE_SECONDS if self.problem else api.timing.watch_seconds
        async for event in api.events(
            self.path, resource_version, fieldSelector=self._selector, timeoutSeconds=seconds
        ):
            metadata = event["object"]["metadata"]
            if event["type"] == "DELETED":
                self._keys.discard(key := metadata[self._key])
                self._deleted(key)
            elif event["type"] != "BOOKMARK":
                self._keys.add(key := metadata[self._key])
                self._changed(key, event["object"])
            self._resource_version, self.problem = metadata["resourceVersion"], None
        self.problem = None

"""What Kopf's watches lack: a report on their health, and a list that finds missed deletions."""

import math
import time
from collections.abc import Callable
from typing import cast

import kopf

from coldaisle_cluster.api.client import Api, Json
from coldaisle_cluster.api.watch import STALL_SECONDS, Watch

_RESYNC_SECONDS = 300.0


class KopfWatch(Watch):
    """A collection whose events come from a `kopf.on.event` handler.

    Kopf does not say whether its watch works. So `run` keeps a watch of the same kind open that
    selects no object, and that one's problems stand for Kopf's.
    """

    def __init__(
        self,
        path: str,
        put: Callable[[Json], None],
        drop: Callable[[str], None],
        *,
        keeps_last_good: bool = False,
    ) -> None:
        super().__init__(
            path, put, drop, "name", "metadata.name=-", keeps_last_good=keeps_last_good
        )
        self._known: dict[str, tuple[str, str | None]] = {}
        """Each object's UID and resource version."""
        self._heard: set[str] = set()
        """The objects that Kopf has told of since it last listed."""
        self._newer_than_list: set[str] = set()
        self._resync_at = -math.inf
        self._missed_at = math.inf
        """When a list first found a change, if Kopf has told of none since."""
        self._bug: Exception | None = None

    @property
    def is_stalled(self) -> bool:
        return super().is_stalled or time.monotonic() - self._missed_at > STALL_SECONDS

    def observe(self, event: kopf.RawEvent) -> None:
        item = cast(Json, event["object"])
        name, uid = item["metadata"]["name"], item["metadata"]["uid"]
        if event["type"] is None and name in self._heard:  # Kopf's watch had expired.
            self._resync_at, self._heard = -math.inf, set()
        try:
            if event["type"] != "DELETED":
                self._heard.add(name)
                self._put(item)
            # Kopf keeps events in order for each UID, but not for a name that is used again.
            elif self._known.get(name, (uid,))[0] == uid:
                self._drop(name)
        except Exception as bug:  # Kopf would log it, and go on with a wrong store.
            self._bug = bug
        self._newer_than_list.add(name)
        self._missed_at = math.inf

    async def resync(self, api: Api) -> None:
        """List the collection if that is due. Kopf sends no event for an object that was deleted
        during a gap in its watch."""
        if self._bug:
            raise self._bug
        if self.problem:
            self._missed_at = math.inf
        if (now := time.monotonic()) < self._resync_at:
            return
        due_at, self._resync_at = self._resync_at, now + _RESYNC_SECONDS
        try:
            has_missed_a_change = await self._relist(api)
        except BaseException:
            self._resync_at = due_at
            raise
        if has_missed_a_change and due_at > -math.inf and not self._newer_than_list:
            self._missed_at = min(self._missed_at, now)

    async def list(self, api: Api) -> str:
        if self.has_listed:  # It has expired, and Kopf's watch may have too.
            self._resync_at = -math.inf
        return await super().list(api)

    async def _relist(self, api: Api) -> bool:
        """Returns whether an object has come or changed without an event."""
        self._newer_than_list.clear()
        missing, has_changed = set(self._known), False
        async for item in api.each(self.path):
            missing.discard(name := item["metadata"]["name"])
            if name not in self._newer_than_list and self._known.get(name) != _version(item):
                self._put(item)
                has_changed = True
        for name in missing - self._newer_than_list:
            self._drop(name)
        return has_changed

    def _put(self, item: Json) -> None:
        self._known[item["metadata"]["name"]] = _version(item)
        self._changed(item["metadata"]["name"], item)

    def _drop(self, name: str) -> None:
        self._known.pop(name, None)
        self._heard.discard(name)
        self._deleted(name)


def _version(item: Json) -> tuple[str, str | None]:
    return item["metadata"]["uid"], item["metadata"].get("resourceVersion")

"""The readings that the operator has watched, in SQLite. Every call blocks."""

import json
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from coldaisle_cluster.api.client import OutageError
from coldaisle_models.hall.readings import POSSIBLE, STALE_SECONDS, ZONE_FIELDS, Reading
from coldaisle_models.support.errors import InputError

FORMAT_VERSION = 1
COLUMNS = ("time", "node", *POSSIBLE)

_SCHEMA = f"""
    PRAGMA journal_mode = WAL;
    CREATE TABLE IF NOT EXISTS readings (time REAL, node TEXT, PRIMARY KEY (time, node))
        WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS unit_supply (
        zone TEXT, time REAL, unit TEXT, celsius REAL, PRIMARY KEY (zone, time, unit)
    ) WITHOUT ROWID;
    PRAGMA user_version = {FORMAT_VERSION};
"""
_INSERT = f"REPLACE INTO readings ({', '.join(COLUMNS)}) VALUES ({', '.join('?' * len(COLUMNS))})"
_DELETE_OLDEST = """
    DELETE FROM readings
    WHERE (time, node) IN (SELECT time, node FROM readings ORDER BY time LIMIT 1000)
"""
_USED_BYTES = """
    SELECT (page_count - freelist_count) * page_size
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size
"""
_BATCH_ROWS = 100_000

Row = tuple[float | str | None, ...]


class StoreError(InputError, OutageError):
    """The store cannot be read or written."""


@dataclass(frozen=True)
class HistoryStore:
    folder: Path
    keep_seconds: float
    max_bytes: int = 2**30
    """Past this, the oldest readings go early."""

    @property
    def file(self) -> Path:
        return self.folder / "history.sqlite"

    def prepare(self) -> None:
        with self._open() as database:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise StoreError(
                    f"{self.file} has format version {version}, and this release reads version "
                    f"{FORMAT_VERSION}: upgrade Coldaisle, or move the file away"
                )
            database.executescript(_SCHEMA)
            # A new field is unknown in older rows, so it needs no new format.
            present = database.execute("SELECT name FROM pragma_table_info('readings')").fetchall()
            for field in POSSIBLE:
                if (field,) not in present:
                    database.execute(f"ALTER TABLE readings ADD COLUMN {field} REAL")

    def add(self, readings: Iterable[tuple[str, Reading]], now: float) -> int:
        """Keep those inside the window, and return how many that is. Repeats replace."""
        oldest = now - self.keep_seconds
        rows = [
            (reading.observed_at, node, *(getattr(reading, field) for field in POSSIBLE))
            for node, reading in readings
            if oldest <= reading.observed_at <= now + STALE_SECONDS
        ]
        with self._open() as database:
            database.execute("DELETE FROM readings WHERE time < ?", (oldest,))
            database.executemany(_INSERT, rows)
            while database.execute(_USED_BYTES).fetchone()[0] > self.max_bytes:
                if not database.execute(_DELETE_OLDEST).rowcount:
                    break
        return len(rows)

    def read(self, nodes: Collection[str], now: float) -> Iterator[list[Row]]:
        """Batches of rows in the order of `COLUMNS`, oldest first."""
        with self._open() as database:
            cursor = database.execute(
                f"SELECT {', '.join(COLUMNS)} FROM readings "
                "WHERE time BETWEEN ? AND ? "
                "AND node IN (SELECT value FROM json_each(?)) ORDER BY time",
                (now - self.keep_seconds, now + STALE_SECONDS, json.dumps(list(nodes))),
            )
            while rows := cursor.fetchmany(_BATCH_ROWS):
                yield rows

    def read_zone(self, nodes: Collection[str], now: float) -> list[Row]:
        """The time, and the mean of each of `ZONE_FIELDS`, for every minute that has any."""
        means = ", ".join(f"avg({field})" for field in ZONE_FIELDS)
        with self._open() as database:
            return database.execute(
                f"SELECT min(time), {means} FROM readings "
                f"WHERE time BETWEEN ? AND ? AND coalesce({', '.join(ZONE_FIELDS)}) IS NOT NULL "
                "AND node IN (SELECT value FROM json_each(?)) "
                "GROUP BY CAST(time / 60 AS INTEGER) ORDER BY 1",
                (now - self.keep_seconds, now + STALE_SECONDS, json.dumps(list(nodes))),
            ).fetchall()

    def add_units(self, by_zone: Mapping[str, Mapping[str, float]], now: float) -> None:
        """Each cooling unit's supply air at this moment."""
        rows = [(zone, now, *each) for zone, units in by_zone.items() for each in units.items()]
        with self._open() as database:
            database.execute("DELETE FROM unit_supply WHERE time < ?", (now - self.keep_seconds,))
            database.executemany("REPLACE INTO unit_supply VALUES (?, ?, ?, ?)", rows)

    def read_units(self, zone: str, now: float) -> list[tuple[float, str, float]]:
        """The time, the unit and its supply air, oldest first."""
        with self._open() as database:
            if not database.execute("PRAGMA table_info(unit_supply)").fetchall():
                return []
            return database.execute(
                "SELECT time, unit, celsius FROM unit_supply "
                "WHERE zone = ? AND time BETWEEN ? AND ? ORDER BY time",
                (zone, now - self.keep_seconds, now + STALE_SECONDS),
            ).fetchall()

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        """One transaction, on a connection of its own: callers are other threads and processes."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.file)) as database, database:
                database.execute("PRAGMA temp_store = MEMORY")  # The root may be read-only.
                yield database
        except (OSError, sqlite3.Error) as error:
            raise StoreError(f"cannot use the history in {self.file}: {error}") from None

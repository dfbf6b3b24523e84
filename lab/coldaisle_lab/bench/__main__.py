"""`make bench`: run benchmarks, print each figure beside its target, and fail on a miss."""

import argparse
import importlib
import pkgutil
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from coldaisle_lab import bench
from coldaisle_lab.bench.support.row import Row, UnavailableError
from coldaisle_lab.errors import LabError

Benchmark = Callable[[Path], Iterable[Row]]

_VERDICTS = {True: "ok", False: "MISS", None: ""}


def find_benchmarks() -> dict[str, Benchmark]:
    found = pkgutil.walk_packages(bench.__path__, f"{bench.__name__}.")
    names = (each.name for each in found if not each.name.endswith("__main__"))
    modules = {name.rpartition(".")[2]: importlib.import_module(name) for name in names}
    return {name: module.run for name, module in modules.items() if hasattr(module, "run")}


def report(benchmarks: Mapping[str, Benchmark], shared: Path) -> bool:
    """Print rows as they come. False if a target was missed or a benchmark broke."""
    verdicts: list[bool | None] = []
    skipped = 0
    for name, run in benchmarks.items():
        print(f"\n{name}", flush=True)
        try:
            for row in run(shared):
                verdicts.append(row.met)
                line = f"{_VERDICTS[row.met]:>4}  {row.measure:<62} {row.figure:>10}  {row.target}"
                print(f"{line:<92} {row.beside}".rstrip(), flush=True)
        except UnavailableError as reason:
            skipped += 1
            print(f"      skipped: {reason}")
        except LabError as error:
            verdicts.append(False)
            print(f"MISS  {error}")
    print(f"\n{verdicts.count(True)} met, {verdicts.count(False)} missed, {skipped} skipped")
    return False not in verdicts


def main() -> None:
    benchmarks = find_benchmarks()
    parser = argparse.ArgumentParser(prog=f"python -m {bench.__name__}")
    parser.add_argument(
        "--shared", type=Path, required=True, metavar="DIR", help="the folder with halls/ and data/"
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(benchmarks)}")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in benchmarks]:
        parser.error(f"there is no benchmark {unknown[0]!r}; choose from {', '.join(benchmarks)}")
    chosen = {name: benchmarks[name] for name in options.names or benchmarks}
    sys.exit(0 if report(chosen, options.shared.absolute()) else 1)


if __name__ == "__main__":
    main()

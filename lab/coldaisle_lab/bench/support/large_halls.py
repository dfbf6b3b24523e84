"""Generated zones with models that were really trained on them, for the benchmarks of size."""

import hashlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from coldaisle_cluster.bundles.store import store_bundle
from coldaisle_cluster.objects.nodes import AVAILABILITY_ZONE_LABEL
from coldaisle_cluster.resources import CoolingZone, Metadata, ThermalModel
from coldaisle_lab import halls
from coldaisle_lab.cluster import lifelike, objects
from coldaisle_lab.cluster.chart import NAMESPACE
from coldaisle_lab.cluster.lab import Lab
from coldaisle_lab.cluster.restore import restore
from coldaisle_lab.halls import Air, Hall, Shape, even_spread, generate_hall, simulate_history
from coldaisle_models import training
from coldaisle_models.bundle.archive import Bundle
from coldaisle_models.files.model_dir import write_model_dir
from coldaisle_models.support.schema import moment
from coldaisle_models.training.zone import train_zone
from coldaisle_operator.training import model_status
from coldaisle_operator.training.schedule import Cause, inputs_of

THOUSAND_NODES = Shape(racks=(10,) * 5, slots=20)
HUNDRED_NODES = Shape(racks=(5, 5), slots=10)


@dataclass(frozen=True)
class TrainedZone:
    hall: Hall
    bundle: Bundle


def trained_zones(count: int, shape: Shape = THOUSAND_NODES) -> list[TrainedZone]:
    """Copies of one hall and its model, as zones z1, z2 and so on."""
    hall = generate_hall(shape=shape)
    bundle = _trained(hall, shape)
    return [_renamed(hall, bundle, f"z{number + 1}") for number in range(count)]


def _trained(hall: Hall, shape: Shape) -> Bundle:
    """Training takes minutes, so its result is kept until the code that it came from changes."""
    digest = hashlib.sha256(repr(shape).encode())
    for package in (halls, training):
        for source in sorted(Path(package.__path__[0]).rglob("*.py")):
            digest.update(source.read_bytes())
    file = user_cache_path("coldaisle", ensure_exists=True) / f"model-{digest.hexdigest()[:12]}.zip"
    if not file.exists():
        partial = file.with_suffix(".partial")
        partial.write_bytes(train_zone(simulate_history(hall)).to_archive())
        partial.replace(file)
    return Bundle.from_archive(file.read_bytes())


def _renamed(hall: Hall, bundle: Bundle, zone: str) -> TrainedZone:
    locations = tuple(
        each.model_copy(update={"zone": zone, "node": f"{zone}-{each.node}"})
        for each in hall.locations
    )
    manifest = bundle.manifest.model_copy(update={"zone": zone, "locations": locations})
    return TrainedZone(replace(hall, locations=locations), replace(bundle, manifest=manifest))


def mixed_cores(seed: int = 0) -> Iterator[float]:
    """Pod sizes from half a core to 32, evenly on a log scale. No two in a row are alike."""
    random = np.random.default_rng(seed)
    while True:
        yield round(2 ** random.uniform(-1, 5), 3)


async def build_zones(lab: Lab, zones: Sequence[TrainedZone], load: float) -> str:
    """Nodes whose readings show that load, with each row as an availability zone.

    Returns the extender's flag for their models.
    """
    for zone in zones:
        rooms = (
            (each, {AVAILABILITY_ZONE_LABEL: f"{each.zone}-{each.row}"})
            for each in zone.hall.locations
        )
        await lab.create(*(objects.node(each, labels, "256Gi", 110) for each, labels in rooms))
        air = Air(zone.hall, even_spread(zone.hall, load))
        await lab.write_telemetry(air.readings(time.time()))
    return model_flag(lab, zones)


def model_flag(lab: Lab, zones: Sequence[TrainedZone]) -> str:
    write_model_dir(lab.workspace.folder / "model", [zone.bundle for zone in zones])
    return f"--model={lab.workspace.folder / 'model'}"


async def restore_cluster(
    lab: Lab, zones: Sequence[TrainedZone], pods_per_node: int
) -> list[lifelike.Workload]:
    """Add nodes and running pods as large as real ones, and publish the zones' models."""
    locations = [location for zone in zones for location in zone.hall.locations]
    workloads = lifelike.workloads([each.node for each in locations], pods_per_node)
    # It would collect the pods, whose owners do not exist, and its writes are not Coldaisle's.
    await lab.plane.controller_manager.stop()
    for name in lifelike.NAMESPACES:
        await lab.api.create("/api/v1/namespaces", {"metadata": {"name": name}})
    await restore(lab.plane, map(lifelike.node, locations))
    await restore(lab.plane, chain.from_iterable(map(lifelike.pods, workloads)))
    await restore(lab.plane, (lifelike.budget(each) for each in workloads if each.has_budget))
    for zone in zones:
        await _publish(lab, zone)
    return workloads


async def _publish(lab: Lab, zone: TrainedZone) -> None:
    """As the operator leaves a zone that it has just trained."""
    now, metadata = time.time(), Metadata(name=zone.bundle.manifest.zone)
    version = await store_bundle(lab.api, NAMESPACE, zone.bundle, moment(now))
    model = ThermalModel(metadata=metadata)
    await lab.create(model.to_object(), CoolingZone(metadata=metadata).to_object())
    inputs = inputs_of(model, version.topology_fingerprint)
    model = ThermalModel(
        metadata=metadata, status=model_status.started(model, inputs, Cause.FIRST_RUN, now)
    )
    status = model_status.finished(model, model_status.Outcome.PUBLISHED, "", version, now)
    body = {"status": status.model_dump(mode="json", exclude_none=True)}
    await lab.api.patch(f"{ThermalModel.path(metadata.name)}/status", body)

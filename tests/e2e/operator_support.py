"""What the operator's end-to-end tests share."""

from dataclasses import replace
from datetime import UTC, datetime

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from coldaisle_cluster.bundles.store import store_bundle
from coldaisle_cluster.resources import ThermalModel, ThermalModelStatus
from coldaisle_lab.cluster.chart import NAMESPACE
from coldaisle_lab.errors import LabError
from coldaisle_operator.training.schedule import inputs_of
from tests.builders import bundle

QUICK = ("--collect-interval-seconds=0.3", "--train-retry-seconds=1")


async def metric(component, name, **labels):
    async with aiohttp.request("GET", f"{component.health_url}/metrics") as reply:
        families = text_string_to_metric_families(await reply.text())
    samples = (sample for family in families for sample in family.samples)
    return next((s.value for s in samples if (s.name, s.labels) == (name, labels)), None)


async def wait_for_value(lab, read, value, what):
    """A failure tells the values that it had instead."""
    seen = []

    async def reached():
        if (now := await read()) not in seen[-1:]:
            seen.append(now)
        return now == value

    try:
        await lab.wait_for(reached, f"{what} to be {value}")
    except LabError as error:
        error.add_note(f"Its last values were {seen[-5:]}.")
        raise


async def wait_for_metric(lab, component, name, value, **labels):
    await wait_for_value(lab, lambda: metric(component, name, **labels), value, f"{name}{labels}")


async def wait_for_object(lab, kind, name, holds=lambda _: True):
    async def found():
        item = await lab.find(kind.path(name))
        return item and holds(resource := kind.model_validate(item)) and resource

    return await lab.wait_for(found, f"{kind.__name__} {name}")


def conditions(resource):
    return {each.type: each for each in resource.status.conditions}


def has_reason(type_, reason):
    return lambda resource: getattr(conditions(resource).get(type_), "reason", None) == reason


async def as_if_trained(lab, zone):
    """A first run for each zone would cost more than all the rest."""
    inputs = inputs_of(ThermalModel(metadata={"name": zone}), "")
    status = ThermalModelStatus(last_attempt_at=datetime.now(UTC), last_attempt_inputs=inputs)
    body = {"status": status.model_dump(mode="json", exclude_none=True)}
    await lab.api.patch(f"{ThermalModel.path(zone)}/status", body)


async def publish_model(lab, places, **physics):
    """The model of the zone `default`, whose inlets lag by a second."""
    made = bundle(places, **physics)
    inlet = made.manifest.inlet.model_copy(update={"lag_seconds": 1})
    made = replace(made, manifest=made.manifest.model_copy(update={"inlet": inlet}))
    version = await store_bundle(lab.api, NAMESPACE, made, datetime.now(UTC))
    model = ThermalModel(metadata={"name": "default"}, status={"current": version}).to_object()
    await lab.create(model)
    await lab.api.patch(f"{ThermalModel.path('default')}/status", {"status": model["status"]})
    await as_if_trained(lab, "default")

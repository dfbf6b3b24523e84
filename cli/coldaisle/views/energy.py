"""What was learned of servers and cooling, in words."""

from collections.abc import Iterator

from coldaisle_models.bundle.energy import Estimate
from coldaisle_models.bundle.manifest import Manifest
from coldaisle_models.support.text import quoted


def learned_energy(manifest: Manifest) -> Iterator[str]:
    for servers in (fit.summary for fit in manifest.servers):
        name = f"Servers of type {quoted(servers.hardware)}" if servers.hardware else "Servers"
        if slope := servers.busy_watts_per_kelvin:
            yield f"{name}: a busy one draws {_watts(slope, 2)} more per kelvin at its inlet"
        else:
            yield f"{name}: these readings cannot tell their watts per kelvin, so taken as typical"
    if manifest.plant is None:
        return
    plant = manifest.plant.summary
    yield (
        f"Cooling: {_watts(plant.fixed_watts, 0)}, "
        f"plus {_watts(plant.watts_per_server_watt, 2)} per server watt"
    )
    if saved := plant.saved_watts_per_kelvin:
        yield f"Cooling saves {_watts(saved, 0)} per kelvin of warmer supply air"
    elif plant.no_slope_reason:
        yield f"What warmer air saves in cooling is unknown, as {plant.no_slope_reason.message}"


def _watts(estimate: Estimate, digits: int) -> str:
    value, low, high = (f"{each:z,.{digits}f}" for each in dict(estimate).values())
    return f"{value} W ({low} to {high})"

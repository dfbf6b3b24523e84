"""One zone's assessment."""

from collections.abc import Sequence

import polars as pl

from coldaisle_models.assessment.assumptions import Assumptions
from coldaisle_models.assessment.corrections.glitches import without_glitches
from coldaisle_models.assessment.corrections.supply_change import supply_change_kelvin
from coldaisle_models.assessment.corrections.switched_off import (
    with_silently_off,
    with_switched_off,
)
from coldaisle_models.assessment.detail import period_seconds, periods, who_heats_whom
from coldaisle_models.assessment.findings import Detail, ZoneAssessment
from coldaisle_models.assessment.gain import NO_INLETS, placement_gain
from coldaisle_models.assessment.load import movable_load
from coldaisle_models.assessment.measured import (
    coverage,
    hottest_inlets,
    processor_headroom,
    usual_supply,
    without_frozen_rows,
)
from coldaisle_models.assessment.savings.findings import Lever, Savings
from coldaisle_models.assessment.savings.learned import learn_facility
from coldaisle_models.assessment.savings.scheduling import Scheduling
from coldaisle_models.assessment.savings.servers import server_power
from coldaisle_models.assessment.savings.zone import Air, energy_and_levers
from coldaisle_models.assessment.unit_loss import unit_losses
from coldaisle_models.files.telemetry.grid import to_history
from coldaisle_models.hall.frozen_inlets import runs_in, without_frozen_inlets
from coldaisle_models.hall.topology import Location
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.support.errors import TooLittleDataError

_LIMITING_INLETS = 5


def assess_zone(
    frame: pl.DataFrame, locations: Sequence[Location], policy: ZonePolicy, assumptions: Assumptions
) -> ZoneAssessment:
    """`frame` has telemetry rows, as for `to_history`. Those of other zones are ignored."""
    # The question is what the inlets allow. Whether the cooling units can follow is another.
    policy = policy.model_copy(
        update={"max_supply_celsius": policy.redline_celsius, "cooling": assumptions.cooling}
    )
    frame, glitches = without_glitches(frame, locations)
    history = with_silently_off(with_switched_off(to_history(frame, locations), frame))
    frozen, believed = runs_in(history), without_frozen_inlets(history)
    frame = without_frozen_rows(frame, history, frozen)
    change = supply_change_kelvin(believed)
    inlets = hottest_inlets(frame, history, change, policy.redline_celsius)
    covered = coverage(believed, inlets, glitches, frozen)
    measuring = [inlet for inlet in inlets if inlet.node not in covered.frozen_inlets]
    supply, supply_source = usual_supply(history, change, measuring, assumptions.supply_celsius)
    limit = policy.redline_celsius - policy.margin_kelvin
    headroom = limit - inlets[0].today_celsius if inlets else None
    load, gain, reason = None, None, None
    try:
        load = movable_load(believed)
        gain = placement_gain(load, inlets, policy)
    except TooLittleDataError as error:
        reason = str(error) if inlets else NO_INLETS
    placed = limit - gain.hottest_at_peak_celsius if gain else None
    air = None
    if supply_source and headroom is not None:
        air = Air(inlets, supply_source, headroom, covered.has_whole_day, gain, placed)

    servers = server_power(history, assumptions.node_watts) if len(history.times) else None
    facility, scheduling, shares, energy = None, None, Savings(), None
    levers: tuple[Lever, ...] = ()
    if air or servers:
        facility = learn_facility(believed, policy, assumptions, servers, supply, change)
        if air and (servers or not assumptions.fan_watts):
            shares = facility.savings(air.headroom_kelvin, gain)
    if facility and servers:
        scheduling = Scheduling(load, gain, policy, servers.watts) if load else None
        are_watts_stated = assumptions.node_watts is not None
        energy, levers = energy_and_levers(facility, servers, are_watts_stated, scheduling, air)
    meter = facility.meter if facility else None
    return ZoneAssessment(
        zone=locations[0].zone,
        levers=levers,
        supply_headroom_kelvin=headroom,
        processor_headroom_kelvin=processor_headroom(believed, change),
        placement_gain_kelvin=gain.kelvin if gain else None,
        placement_gain_range_kelvin=gain.range_kelvin if gain else None,
        headroom_with_placement_kelvin=placed,
        placement_verdict=gain.verdict if gain else "too-little-data",
        too_little_data=reason,
        mean_load=load.mean if load else None,
        peak_load=load.peak if load else None,
        are_sizes_guessed=bool(scheduling and scheduling.are_sizes_guessed),
        load_source=load.source if load else None,
        supply_celsius=supply,
        supply_source=supply_source,
        best_supply_celsius=air.best_supply_celsius(facility) if facility and air else None,
        metered_supply_range_celsius=facility.limits.metered_celsius if facility else None,
        plant_basis=facility.basis if facility else "unknown",
        has_cooling_meter=meter is not None,
        no_slope_reason=meter.no_slope_reason if meter else None,
        estimated_savings=shares,
        yearly_energy=energy,
        model_error=gain.model_error if gain else None,
        limiting_inlets=tuple(inlets[:_LIMITING_INLETS]),
        inlets_over_redline=sum(inlet.readings_over_redline > 0 for inlet in inlets),
        unit_losses=unit_losses(
            believed, {each.node: each.today_celsius for each in measuring}, policy.redline_celsius
        ),
        coverage=covered,
        detail=Detail(
            locations=tuple(locations),
            inlets=tuple(inlets),
            period_seconds=period_seconds(history),
            periods=tuple(periods(frame, history)),
            heat=who_heats_whom(locations, gain.model.warming_kelvin, inlets) if gain else None,
        ),
    )

from pathlib import Path

from coldaisle_cluster.objects.annotations import read_annotations, to_annotations
from coldaisle_cluster.resources import NodeTelemetry
from coldaisle_dev.crds import crd_files
from coldaisle_models.hall.readings import Reading
from coldaisle_models.hall.topology import Location
from tests.builders import NOW, node_object, telemetry_object

CRDS = Path(__file__).parents[2] / "charts" / "coldaisle" / "crds"


def test_the_charts_crds_are_what_make_generate_writes():
    assert {file.name: file.read_text(encoding="utf-8") for file in CRDS.iterdir()} == crd_files()


def test_absent_and_impossible_values_are_unknown():
    status = NodeTelemetry.model_validate(telemetry_object("a", inlet=-128, cpu=0.0)).status
    assert status.to_reading() == Reading(NOW, cpu_utilization=0.0)
    assert status.impossible_fields() == ["inlet_celsius"]


def test_a_reading_without_a_time_is_no_reading():
    item = {"metadata": {"name": "a"}, "status": {"inletCelsius": 20}}
    assert NodeTelemetry.model_validate(item).status.to_reading() is None


def test_only_a_rack_is_needed():
    expected = Location(node="a", zone="default", rack="007", cpus=10)
    assert read_annotations(node_object("a", rack="007")).location == expected


def test_annotations_give_back_the_location_that_they_were_made_from():
    location = Location(
        node="a", zone="z", row="C", rack="C1", position=2, slot=10.5, chassis="x", hardware="y"
    )
    item = {"metadata": {"name": "a", "annotations": to_annotations(location)}}
    assert read_annotations(item).location == location


def test_a_mistyped_annotation_is_reported_and_the_others_hold():
    read = read_annotations(node_object("a", slot="top", position="2", redline_celsius="nan"))
    assert (read.location.position, read.location.slot, read.redline_celsius) == (2, None, None)
    assert [problem.split()[0] for problem in read.problems] == [
        "coldaisle.dev/slot='top'",
        "coldaisle.dev/redline-celsius='nan'",
    ]

import pytest

from coldaisle_models.files.netbox import read_netbox
from coldaisle_models.files.topology import read_topology, topology_csv
from coldaisle_models.hall.conflicts import conflicts
from coldaisle_models.hall.topology import Location
from coldaisle_models.support.errors import InputError

HEADER = "Name,Site,Location,Rack,Manufacturer,Type,Parent Device,Position (Device Bay),Position\n"


def netbox(tmp_path, rows, nodes="a b", zone_from=None, header=HEADER, from_top=()):
    (tmp_path / "d.csv").write_text(header + rows, encoding="utf-8")
    return read_netbox(
        tmp_path / "d.csv", dict.fromkeys(nodes.split(), "default"), zone_from, from_top
    )


@pytest.mark.parametrize(("heading", "cell"), [("Position", "12.5"), ("position (U)", "U12.5")])
def test_netbox_position_is_the_slot(tmp_path, heading, cell):
    devices = netbox(tmp_path, f"a,007,{cell}\n", header=f"Name,Rack,{heading}\n")
    assert devices.locations == [Location(node="a", rack="007", slot=12.5)]


@pytest.mark.parametrize(
    ("from_top", "slots"),
    [((), [1, 10, 1]), (["R1"], [42, 32, 1]), (["R*=48"], [48, 38, 48])],
)
def test_a_rack_that_is_numbered_from_the_top_is_turned_over(tmp_path, from_top, slots):
    rows = "a,R1,1,1\nb,R1,,0,enc\nenc,R1,10,2\nc,R2,1,\n"
    header = "Name,Rack,Position,U Height,Parent Device\n"
    devices = netbox(tmp_path, rows, "a b c", header=header, from_top=from_top)
    assert [each.slot for each in devices.locations] == slots


@pytest.mark.parametrize(("rack", "message"), [("R2", "no rack 'R2'"), ("R1", "RACK=UNITS")])
def test_a_rack_to_turn_over_must_exist_and_hold_its_devices(tmp_path, rack, message):
    with pytest.raises(InputError, match=message):
        netbox(tmp_path, "a,R1,47\n", header="Name,Rack,Position\n", from_top=[rack])


def test_a_blade_takes_its_chassis_and_slot_from_its_enclosure(tmp_path):
    rows = "a,S,L,R1,Dell,MX750c,enc-1,3,\nenc-1,S,L,R1,Dell,MX7000,,,20.0\n,S,L,R1\n"
    devices = netbox(tmp_path, rows)
    assert devices.locations == [
        Location(node="a", rack="R1", slot=20, chassis="enc-1", hardware="Dell MX750c")
    ]
    assert devices.unmatched == ["enc-1"]


@pytest.mark.parametrize(
    ("device", "nodes", "matched"),
    [
        ("WEB1", "web1", ["web1"]),
        ("web1", "web1.example.com", ["web1.example.com"]),
        ("web1.example.com", "web1", ["web1"]),
        ("web1", "web1.east web1.west", []),
        ("web1.east", "web1.west", []),
    ],
)
def test_names_match_only_where_that_is_unambiguous(tmp_path, device, nodes, matched):
    devices = netbox(tmp_path, f"{device},R1\n", nodes, header="Name,Rack\n")
    assert [each.node for each in devices.locations] == matched


def test_racks_of_one_name_in_two_rooms_are_never_merged(tmp_path):
    rows = "a,Main,Hall 1,R1\nb,Main,Hall 2,R1\n"
    with pytest.raises(InputError, match=r"line 3, column rack: 'R1'.*--zone-from"):
        netbox(tmp_path, rows)
    zones = [each.zone for each in netbox(tmp_path, rows, zone_from="location").locations]
    assert zones == ["main-hall-1", "main-hall-2"]


@pytest.mark.parametrize("rack", ["=1+1", "'=1", "@A", "'quoted", "NA", "007", 'a,"b"', "Süd"])
def test_an_export_reads_back_the_same_and_holds_no_formula(tmp_path, rack):
    locations = [Location(node="a", rack=rack, position=2, slot=0.5, cpus=64)]
    text = topology_csv(locations)
    (tmp_path / "t.csv").write_text(text, encoding="utf-8")
    assert read_topology(tmp_path / "t.csv") == locations
    assert ",=" not in text
    assert ",@" not in text


@pytest.mark.parametrize(
    ("places", "expected"),
    [
        ([{"row": "A"}, {"row": "B"}], ["Rack R has row A on n0 and B on n1."]),
        ([{"position": 1}, {"position": 2}], ["Rack R has position 1 on n0 and 2 on n1."]),
        (
            [{"row": "A", "position": 1}, {"row": "A", "position": 1, "rack": "S"}],
            ["Racks R and S both have position 1 in row A."],
        ),
        ([{"slot": 3}] * 5, ["n0 and 4 more have slot 3 in rack R, and no chassis."]),
        ([{"slot": 3, "chassis": "x"}] * 5, []),
        (
            [{"rack": "R01"}, {"rack": "r-1"}],
            ["One rack may be spelt in two ways, and counts as two: R01 on n0 and r-1 on n1."],
        ),
        (
            [{"zone": "Hall"}, {"zone": "hall"}],
            ["One zone may be spelt in two ways, and counts as two: Hall on n0 and hall on n1."],
        ),
        ([{"rack": "1.10"}, {"rack": "11.0"}, {"rack": "A+"}, {"rack": "A-"}], []),
        ([{"row": "A"}, {}], []),
        ([{"row": "A"}, {"row": "B", "zone": "other"}], []),
    ],
)
def test_conflicts(places, expected):
    locations = (Location(**{"node": f"n{n}", "rack": "R"} | p) for n, p in enumerate(places))
    assert conflicts(locations) == expected

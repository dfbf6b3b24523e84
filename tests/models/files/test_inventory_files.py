import pytest

from coldaisle_models.files.pods import ListedPod, read_pods
from coldaisle_models.files.tables.options import Column, ReadOptions
from coldaisle_models.files.topology import read_topology
from coldaisle_models.hall.topology import Location
from coldaisle_models.support.errors import InputError


@pytest.fixture
def file(tmp_path):
    def file(text):
        (tmp_path / "f.csv").write_text(text)
        return tmp_path / "f.csv"

    return file


def test_a_topology_keeps_names_as_text_and_counts_a_repeat_once(file):
    text = "Node;Zone;Rack;Position;Slot;CPUs;Owner\n" + "007;NA;01;2,0;1,5;64;x\n" * 2 + "b;;R2\n"
    assert read_topology(file(text)) == [
        Location(node="007", zone="NA", rack="01", position=2, slot=1.5, cpus=64),
        Location(node="b", rack="R2"),
    ]


def test_names_that_look_the_same_are_the_same(file):
    text = "node,rack,zone\na,R,Süd 1\nb,R,Su\u0308d\u00a01\n"
    assert {each.zone for each in read_topology(file(text))} == {"Süd 1"}


def test_pods_may_have_other_headings_and_count_in_thousandths(file):
    columns = ("pod=name", "cpu=cpu_milli", "gpu=gpu_milli", "inlet_celsius=of another file")
    options = ReadOptions(tuple(map(Column.parse, columns)))
    pods, _ = read_pods(file("name,cpu_milli,gpu_milli\na,12000,460\n"), options)
    assert pods == [ListedPod("a", 12.0, None, 0.46)]


def test_cpu_is_cores_or_a_kubernetes_quantity(file):
    text = "pod,cpu,node\na,2,\nb,500m,n1\nc,250000000n\nd,<none>,<none>\na,2000m,\n"
    assert read_pods(file(text)) == (
        [
            ListedPod("a", 2.0, None),
            ListedPod("b", 0.5, "n1"),
            ListedPod("c", 0.25, None),
            ListedPod("d", 0.0, None),
        ],
        ["a"],
    )


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_topology, "node,cpus\na,4\n", "line 1: .* no column rack"),
        (read_topology, "node,rack\na,1\na,2\n", "line 3, column node: 'a' is also on line 2"),
        *(
            (read_topology, f"node,rack,zone\na,1,Hall 1\nb,2,{zone}\n", "spelt 'Hall 1' on line 2")
            for zone in ("hall 1", "HALL-1", "Hall1", "hall_01")
        ),
        (read_topology, "host,cabinet\na,1\n", "add: --column node=host --column rack=cabinet"),
        (read_topology, "node,rack,cpus\na,1,0\n", "column cpus: '0' should be greater than 0"),
        (read_topology, "node,rack,position\na,1,1.5\n", "column position: '1.5' should be"),
        (read_topology, "node,rack\na,1\nEnd of report\n", "line 3: .* before the column rack"),
        (read_pods, "pod,cpu\na,1\na,2\n", "line 3, column pod: 'a' is also on line 2"),
        (read_pods, "namespace,pod,cpu\nx,a,1\ny,a,1\n", "'a' is also on line 2"),
        (read_pods, "pod,cpu\na,-1\n", "line 2, column cpu: '-1' is not an amount of CPU"),
        (read_pods, "pod,cpu\na,NaN\n", "'NaN' is not an amount of CPU"),
        (read_pods, "pod,cpu\na,500M\n", "'500M' is not a number"),
        (read_pods, "pod,cpu\na,50%\n", "'50%' is not a number"),
        (read_pods, "pod,cpu\na,1\nTotal,1\n", "line 3: .* row of totals"),
    ],
)
def test_a_wrong_row_is_refused_with_its_place(file, read, text, message):
    with pytest.raises(InputError, match=message):
        read(file(text))

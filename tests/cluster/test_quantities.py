import pytest

from coldaisle_cluster.objects.quantities import (
    MAX_CORES,
    parse_cores,
    requested_cores,
    requested_resources,
)


def container(cpu, name="main", **rest):
    return {"name": name, "resources": {"requests": {"cpu": cpu}}, **rest}


def sidecar(cpu):
    return container(cpu, "sidecar", restartPolicy="Always")


def resizing(actual, reason=None):
    conditions = [{"type": "PodResizePending", "reason": reason}] if reason else []
    return {"containerStatuses": [container(actual)], "conditions": conditions}


@pytest.mark.parametrize(
    ("spec", "status", "cores"),
    [
        pytest.param({"containers": [{"name": "main"}]}, {}, 0.1, id="no request"),
        pytest.param({"containers": [container("1"), container("250m")]}, {}, 1.25, id="sum"),
        pytest.param(
            {"containers": [container("1")], "initContainers": [container("4")]}, {}, 4, id="init"
        ),
        pytest.param(
            {"containers": [container("2")], "initContainers": [container("2.5"), sidecar("1")]},
            {},
            3,
            id="sidecar after the init container",
        ),
        pytest.param(
            {"containers": [container("2")], "initContainers": [sidecar("1"), container("2.5")]},
            {},
            3.5,
            id="sidecar before the init container",
        ),
        pytest.param(
            {
                "containers": [container("1")],
                "resources": {"requests": {"cpu": "3"}},
                "overhead": {"cpu": "500m"},
            },
            {},
            3.5,
            id="pod-level request and overhead",
        ),
        pytest.param({"containers": [container("1")]}, resizing("3"), 3, id="shrinking"),
        pytest.param({"containers": [container("8")]}, resizing("3", "Deferred"), 8, id="growing"),
        pytest.param(
            {"containers": [container("8")]}, resizing("3", "Infeasible"), 3, id="infeasible"
        ),
    ],
)
def test_requests_are_counted_as_the_scheduler_counts_them(spec, status, cores):
    assert requested_cores({"spec": spec, "status": status}) == cores


@pytest.mark.parametrize(
    ("quantity", "cores"), [("500m", 0.5), (".5", 0.5), ("1e3", 1000), (2, 2), ("1E", MAX_CORES)]
)
def test_quantities(quantity, cores):
    assert parse_cores(quantity) == cores


@pytest.mark.parametrize("quantity", ["NaN", "Infinity", "-1", "two", "", "9e999999k"])
def test_what_is_no_quantity_is_refused(quantity):
    with pytest.raises(ValueError, match="not a quantity"):
        parse_cores(quantity)


def test_memory_that_is_being_resized_counts_at_its_larger_size():
    main = {"name": "main", "resources": {"requests": {"memory": "1Ki"}}}
    actual = {"name": "main", "resources": {"requests": {"memory": "2Ki"}}}
    pod = {"spec": {"containers": [main]}, "status": {"containerStatuses": [actual]}}
    assert requested_resources(pod) == {"memory": 2048}

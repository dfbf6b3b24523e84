"""Whatever is published, the last good model stays in use."""

import asyncio
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import onnx
from onnx import helper
from onnx.external_data_helper import set_external_data

from coldaisle_cluster.bundles.store import store_bundle
from coldaisle_cluster.bundles.trial import try_archive
from coldaisle_cluster.resources import ThermalModel
from coldaisle_lab.cluster.chart import NAMESPACE
from coldaisle_models.bundle.archive import MAX_BUNDLE_BYTES
from tests.builders import bundle, graph, locations
from tests.e2e.operator_support import conditions, wait_for_object
from tests.faults.site import BRISK, CONFIG_MAPS, FAVOURED, PLACES, probe

OTHER = bundle(PLACES, busy_watts={"a": 100})
"""Would show by drawing pods to another node."""


def with_inlet(content):
    return replace(OTHER, graphs={**OTHER.graphs, "inlet": content})


def adding(*nodes, **constants):
    """A graph of the right shape, which adds the sum of `extra` to its input."""
    nodes = [
        helper.make_node("ReduceSum", ["x"], ["total"], keepdims=0),
        *(helper.make_node(op, inputs, [output]) for op, inputs, output in nodes),
        helper.make_node("ReduceSum", ["extra"], ["sum"], keepdims=0),
        helper.make_node("Add", ["x", "sum"], ["y"]),
    ]
    return with_inlet(graph(nodes, constants, [None, len(PLACES)]).SerializeToString())


def with_external_data(folder):
    model = onnx.load_from_string(OTHER.graphs["inlet"])
    weights = model.graph.initializer[0]
    (folder / "weights").write_bytes(weights.raw_data)
    set_external_data(weights, "weights")
    weights.ClearField("raw_data")
    return with_inlet(model.SerializeToString())


def bad_bundles(folder):
    """Each with what the log must say."""
    products = [("MatMul", [f"m{n}", f"m{n}"], f"m{n + 1}") for n in range(500)]
    slow = [
        ("Mul", ["total", "zero"], "nothing"),
        ("Expand", ["nothing", "shape"], "m0"),
        *products,
    ]
    return {
        "protobuf parsing failed": with_inlet(OTHER.graphs["inlet"][:60]),
        "larger than the limit": with_inlet(bytes(MAX_BUNDLE_BYTES)),
        "inlet.onnx cannot be run": with_inlet(OTHER.graphs["power"]),
        "trained for zone elsewhere": bundle(locations("abcd", zone="elsewhere")),
        "external data": with_external_data(folder),
        "too much memory": adding(("Expand", ["total", "shape"], "extra"), shape=np.array([2**29])),
        "too slow": adding(
            *slow, ("Relu", ["m500"], "extra"), zero=np.float32(0), shape=np.array([300, 300])
        ),
        "finite value at every load": adding(("Log", ["total"], "extra")),
    }


async def test_a_good_model_passes_its_trial_whatever_else_prints(tmp_path, monkeypatch):
    mark = tmp_path / "ran"
    (tmp_path / "sitecustomize.py").write_text(f"print('agent started'); open('{mark}', 'w')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))

    await try_archive(bundle(locations("ab", zone="traced")).to_archive())
    assert mark.exists()


async def test_no_bad_model_is_used_and_the_operator_withdraws_each(site):
    lab, now = site.lab, datetime.now(UTC)
    bad = {
        why: await store_bundle(lab.api, NAMESPACE, each, now)
        for why, each in bad_bundles(lab.workspace.folder).items()
    }
    lost = await store_bundle(lab.api, NAMESPACE, OTHER, now)
    await lab.api.delete(f"{CONFIG_MAPS}/{lost.config_maps[0]}")
    bad["is missing"] = lost
    bad["do not match its digest"] = lost.model_copy(
        update={"config_maps": site.version.config_maps}
    )
    site.extender, _ = await asyncio.gather(lab.start_extender(BRISK), lab.start_scheduler())

    async with site.burst():
        for count, (why, version) in enumerate(bad.items(), 1):
            await site.publish(version, site.version)
            await site.shows(
                site.extender, "extender_model_load_failures_total", count, zone="default"
            )
            logged = [
                line for line in site.extender.process.log().splitlines() if "Cannot load" in line
            ]
            assert why in logged[-1]
            assert await probe(site.extender, "/readyz") == (200, "ok")
    assert set(lab.bindings().values()) == {FAVOURED}

    await site.publish(bad["too much memory"], bad["is missing"], site.version)
    site.extender.process.kill()
    site.extender.process.start()
    site.operator = await lab.start_operator(BRISK)
    await site.shows(site.operator, "withdrawn_models_total", 2, zone="default")
    model = await wait_for_object(lab, ThermalModel, "default")
    assert model.versions == (site.version,)
    assert "withdrawn" in conditions(model)["Trained"].message

    async def is_swept():
        return await site.stored_versions() == {site.version.version}

    await lab.wait_for(is_swept, "the bad versions' chunks to go")
    await site.is_well()

    await lab.wait_for(lambda: "now uses" in site.operator.process.log(), "the good one to load")
    await site.publish(bad["is missing"])
    await site.shows(site.operator, "withdrawn_models_total", 3, zone="default")
    await site.is_well()

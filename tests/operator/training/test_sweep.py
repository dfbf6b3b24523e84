"""Which versions' ConfigMaps the trainer deletes, and when."""

from datetime import UTC, datetime

import pytest

from coldaisle_cluster.api.client import ApiError
from coldaisle_cluster.resources import ModelVersion, ThermalModel
from coldaisle_operator.training import trainer
from coldaisle_operator.training.metrics import TrainingMetrics
from tests.operator.rig import informed_operator


def version(name):
    return ModelVersion(
        version=name * 12,
        sha256=name * 64,
        namespace="coldaisle",
        config_maps=(name,),
        trained_at=datetime(2026, 1, 1, tzinfo=UTC),
        topology_fingerprint="any",
    )


BAD, GOOD = version("a"), version("b")


class Cluster:
    """One ThermalModel, which names only the bad version."""

    def __init__(self):
        self.model = ThermalModel(metadata={"name": "hall"}, status={"current": BAD})
        self.stored = {BAD.version, GOOD.version}
        self.operator = informed_operator()
        vars(self.operator.api).update(get=self.get, items=self.items, create=self.ignore)
        self.trainer = trainer.Trainer(self.operator, set(), TrainingMetrics(self.operator.metrics))
        self.during_sweep = self.ignore

    async def ignore(self, *_):
        pass

    async def get(self, _):
        return self.model.to_object()

    async def items(self, _):
        return [self.model.to_object()]

    async def write_status(self, api, model, status):
        self.model = model.model_copy(update={"status": status})

    async def delete_bundles(self, api, namespace, keep):
        await self.during_sweep()
        self.stored &= keep


@pytest.fixture
def cluster(monkeypatch):
    cluster = Cluster()
    monkeypatch.setattr(trainer, "write_status", cluster.write_status)
    monkeypatch.setattr(trainer, "delete_bundles", cluster.delete_bundles)
    return cluster


async def test_the_loaded_version_is_kept_for_a_withdrawal_to_go_back_to(cluster):
    cluster.operator.models.loaded["hall"] = GOOD
    await cluster.trainer.train_due()

    assert cluster.stored == {BAD.version, GOOD.version}


async def test_a_version_that_is_withdrawn_during_a_sweep_goes_in_the_next_round(cluster):
    cluster.operator.models.refused["hall", BAD] = "it is too slow"
    cluster.during_sweep = cluster.trainer.describe_models
    await cluster.trainer.train_due()
    assert cluster.stored == {BAD.version}

    await cluster.trainer.train_due()
    assert cluster.stored == set()


async def test_a_sweep_that_fails_is_repeated_in_the_next_round(cluster):
    async def fail():
        raise ApiError(0, "no answer")

    cluster.during_sweep = fail
    with pytest.raises(ApiError):
        await cluster.trainer.train_due()

    cluster.during_sweep = cluster.ignore
    await cluster.trainer.train_due()
    assert cluster.stored == {BAD.version}

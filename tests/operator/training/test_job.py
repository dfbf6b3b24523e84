import pickle
import subprocess
import sys
import time

from coldaisle_cluster.resources import TrainingInputs
from coldaisle_operator.settings import Settings
from coldaisle_operator.telemetry.history_store import HistoryStore
from coldaisle_operator.telemetry.settings import TelemetrySettings
from coldaisle_operator.training.job import TRAIN, Job, run_job
from coldaisle_operator.training.model_status import Outcome
from coldaisle_operator.training.settings import TrainingSettings
from tests.builders import locations


def job(folder, **settings):
    HistoryStore(folder, keep_seconds=1).prepare()
    inputs = TrainingInputs(topology_fingerprint="")
    return Job(
        Settings(
            telemetry=TelemetrySettings(history_dir=folder), training=TrainingSettings(**settings)
        ),
        locations("a"),
        inputs,
        None,
        (),
        time.time(),
    )


async def test_a_run_past_its_time_limit_is_stopped(tmp_path):
    result = await run_job(job(tmp_path, train_timeout_seconds=0.01))

    assert (result.outcome, result.bundle) == (Outcome.FAILED, None)
    assert "limit of 0.01 s" in result.message


def test_the_worker_gives_up_when_the_operator_is_gone(tmp_path):
    # `run` closes the worker's input after the job, as the operator's death does.
    worker = subprocess.run(
        [sys.executable, "-P", "-m", "coldaisle_operator.worker", TRAIN],
        input=pickle.dumps(job(tmp_path)),
        capture_output=True,
        check=False,
    )

    assert (worker.returncode, worker.stdout, worker.stderr) == (1, b"", b"")

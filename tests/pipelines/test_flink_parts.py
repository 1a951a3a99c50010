"""What a job on Flink does without a cluster."""

import os

import apache_beam as beam
import pytest

from nodewake.connectors.job_file import read_job
from nodewake.models.errors import InputError
from nodewake.pipelines.flink.names import name_after_state
from nodewake.pipelines.flink.runner import newest_state
from nodewake.pipelines.flink.settings import flink_settings
from nodewake.pipelines.flink.source import Reader
from nodewake.pipelines.transforms.faults import LocateFaults
from nodewake.pipelines.transforms.sources import KEYED

NETWORK = '[[network]]\nname = "n"\nmodel = "m"\nreadings = "kafka://localhost:9092/in"\n'
ALERTS, REJECTS = 'alerts = "kafka://localhost:9092/a"\n', 'rejects = "kafka://localhost:9092/r"\n'


@pytest.fixture
def settings(tmp_path):
    def settings(call="", output=ALERTS + REJECTS):
        (tmp_path / "job.toml").write_text(f"{NETWORK}[output]\n{output}")
        return flink_settings(read_job(tmp_path / "job.toml"), call.split())

    return settings


def test_options_replace_defaults(settings, tmp_path):
    given = settings("--parallelism 3 --allow_non_restored_state --max_bundle_time_millis=20")
    assert (given["parallelism"], given["allow_non_restored_state"], given["max_bundle_time_mills"]) == ("3", "", "20")
    assert given["state_backend_storage_path"] == f"file://{tmp_path.resolve()}/state/flink"


@pytest.mark.parametrize(
    ("call", "output", "said"),
    [
        ("", REJECTS, "needs a topic for alerts"),
        ("", REJECTS + 'alerts = "http://localhost:1/hook"', "needs a topic for alerts"),
        ("", ALERTS, "needs a topic for rejects"),
        ("", ALERTS + REJECTS + 'forecasts = "f.jsonl"', "cannot share the file"),
        ("--checkpointing_interval=-1", ALERTS + REJECTS, "above zero"),
        ("--parallelism=1 --parallelism=2", ALERTS + REJECTS, "given twice"),
        ("--parallelism=1 2", ALERTS + REJECTS, "2 is not an option"),
        ("--savepoint_path=", ALERTS + REJECTS, "needs a value"),
        ("--flink_master=[auto]", ALERTS + REJECTS, "HOST:PORT"),
        ("--flink_master=flink.invalid:8081", ALERTS + REJECTS, "Give --environment_type"),
        ("--flink_master=flink.invalid:8081 --environment_type=EXTERNAL", ALERTS + REJECTS, "folder that all share"),
    ],
)
def test_what_cannot_work_on_a_cluster_is_refused(settings, call, output, said):
    with pytest.raises(InputError, match=said):
        settings(call, output)


def test_the_newest_state_is_the_last_that_was_completed(tmp_path):
    assert newest_state(f"file://{tmp_path}") is None
    for time_s, name in enumerate(["a/chk-9", "savepoint-a-1", "b/chk-11", "a/chk-2"], 1):
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "_metadata").touch()
        os.utime(tmp_path / name / "_metadata", (time_s, time_s))
        (tmp_path / f"unfinished/chk-{time_s}").mkdir(parents=True)
        assert newest_state(f"file://{tmp_path}") == str(tmp_path / name)


def test_a_reader_stays_open_until_it_is_asked_to_go_back():
    events = []

    class Counting:
        def read(self, start):
            events.append(f"open at {start[0]}")
            try:
                for offset in range(start[0], 100):
                    yield offset, {0: offset + 1}
            finally:
                events.append("close")

    reader = Reader()
    assert [reader.take(Counting(), {0: offset})[0] for offset in (0, 1, 2, 1, 2)] == [0, 1, 2, 1, 2]
    assert events == ["open at 0", "close", "open at 1"]


def test_a_stateful_step_is_named_after_its_state_and_may_not_share_its_input():
    pipeline = beam.Pipeline("FnApiRunner")
    snapshots = pipeline | beam.Impulse() | beam.FlatMap(lambda _: []).with_output_types(KEYED)
    snapshots | LocateFaults([])
    name_after_state(alone := pipeline.to_runner_api())
    assert any("faults" in it.unique_name.split("+") for it in alone.components.pcollections.values())
    snapshots | beam.Map(print)
    with pytest.raises(NotImplementedError, match="an input of its own"):
        name_after_state(pipeline.to_runner_api())

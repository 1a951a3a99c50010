from dataclasses import dataclass
from typing import Any

import apache_beam as beam
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.transforms.userstate import BagStateSpec, TimerSpec, on_timer

from nodewake.connectors import monitoring
from nodewake.connectors.checkpoints import StateFolder
from nodewake.connectors.outputs.sinks import Callback, Sink
from nodewake.connectors.readings.sources import Source
from nodewake.pipelines.engine import checkpointer
from nodewake.pipelines.engine.runner import EmbeddedRunner
from nodewake.pipelines.transforms.coders import state_spec
from nodewake.pipelines.transforms.sinks import WriteTo
from nodewake.pipelines.transforms.sources import ReadSource

TOTAL = beam.DoFn.StateParam(state_spec("total", int))
BAG = beam.DoFn.StateParam(BagStateSpec("bag", beam.coders.VarIntCoder()))


@dataclass
class Numbers(Source):
    until: int
    name = "numbers"

    def place(self, partition, offset):
        return str(offset)

    def read(self, start):
        for number in range(start.get(0, 0), self.until):
            yield number, {0: number + 1}


class RunningTotal(beam.DoFn):
    def process(self, element, total=TOTAL):
        total.write((total.read() or 0) + element[1])
        yield element[0], total.read()


class Ledger(Sink[Any]):
    """Keeps only what was flushed."""

    def __init__(self, flushes=100):
        self.kept, self.buffer, self.flushes = [], [], flushes

    def write(self, output):
        self.buffer.append(output)

    def flush(self):
        if self.flushes == 0:
            raise OSError("No space left on device")
        self.kept, self.buffer, self.flushes = self.kept + self.buffer, [], self.flushes - 1


def run(source, sink, folder=None, step=None):
    pipeline = beam.Pipeline(EmbeddedRunner(folder), PipelineOptions([]))
    keyed = pipeline | ReadSource(source) | beam.Map(lambda number: ("odd" if number % 2 else "even", number))
    keyed | (step or beam.ParDo(RunningTotal())) | WriteTo([sink])
    pipeline.run(test_runner_api=False)
    return sink.kept


TOTALS = [("even", 0), ("odd", 1), ("even", 2), ("odd", 4), ("even", 6), ("odd", 9)]


def test_state_is_kept_for_each_key():
    assert run(Numbers(6), Ledger()) == TOTALS


def test_a_restart_goes_on_from_the_checkpoint_with_every_key(tmp_path):
    assert [total for until in (2, 3, 6) for total in run(Numbers(until), Ledger(), StateFolder(tmp_path))] == TOTALS


def test_a_sink_that_fails_keeps_the_checkpoint_behind_its_output(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpointer, "EVERY_S", 0)
    failing = Ledger(flushes=3)
    with pytest.raises(OSError, match="No space"):
        run(Numbers(6), failing, StateFolder(tmp_path))
    assert failing.kept == TOTALS[:3]
    assert run(Numbers(6), Ledger(), StateFolder(tmp_path)) == TOTALS[3:]


@pytest.mark.parametrize("every_s", [0, 60])
def test_a_checkpoint_that_cannot_be_written_ends_the_job(tmp_path, monkeypatch, every_s):
    monkeypatch.setattr(checkpointer, "EVERY_S", every_s)
    with pytest.raises(OSError, match=r"Cannot write .*checkpoint.msgpack: No such file"):
        run(Numbers(6), Ledger(), StateFolder(tmp_path / "gone"))


def test_a_job_is_not_ready_while_a_sink_holds_it_up(monkeypatch):
    monkeypatch.setattr(monitoring, "STALLED_S", 0)
    sink = Callback(lambda _: note(), lambda: note())
    sink.kept = []

    def note():
        sink.kept += monitoring.health.problems([])

    assert [problem.partition(":")[0] for problem in run(Numbers(1), sink)] == ["output"] * 2
    assert monitoring.health.problems([]) == []


class Idle(Numbers):
    def read(self, start):
        for number, offset in enumerate([1, 1, 1, 2, 2]):
            yield number, {0: offset}


@pytest.mark.parametrize(("idle_s", "flushes"), [(60, 3), (0, 6)])
def test_an_idle_job_is_saved_less_often(tmp_path, monkeypatch, idle_s, flushes):
    monkeypatch.setattr(checkpointer, "EVERY_S", 0)
    monkeypatch.setattr(checkpointer, "IDLE_EVERY_S", idle_s)
    ledger = Ledger(flushes)
    assert run(Idle(0), ledger, StateFolder(tmp_path)) == TOTALS[:5]
    assert ledger.flushes == 0


def test_a_source_that_fails_ends_the_job():
    with pytest.raises(TypeError):
        run(Numbers(until=None), Ledger())


class Bagged(beam.DoFn):
    def process(self, element, bag=BAG):
        bag.add(element[1])


class Timed(beam.DoFn):
    SPEC = TimerSpec("timer", beam.TimeDomain.WATERMARK)
    TIMER = beam.DoFn.TimerParam(SPEC)

    def process(self, element, timer=TIMER):
        timer.set(1)

    @on_timer(SPEC)
    def fire(self):
        yield 1


@pytest.mark.parametrize(
    "step",
    [
        beam.GroupByKey(),
        beam.WindowInto(beam.window.FixedWindows(1)),
        beam.ParDo(Bagged()),
        beam.ParDo(Timed()),
        "once" >> beam.ParDo(RunningTotal()) | "twice" >> beam.ParDo(RunningTotal()),
    ],
    ids=["shuffle", "window", "bag", "timer", "shared state name"],
)
def test_what_it_cannot_run_is_refused(step):
    with pytest.raises(NotImplementedError, match="embedded engine cannot run"):
        run(Numbers(6), Ledger(), step=step)

"""How long each stage of the job takes over a batch."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import wraps
from itertools import accumulate
from math import inf
from time import perf_counter
from typing import Literal, ParamSpec, TypeVar, get_args

from prometheus_client import REGISTRY
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

Stage = Literal["decode", "snapshots", "faults", "health", "forecast", "incidents", "write", "checkpoint"]
BOUNDS_S = (0.00003, 0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, inf)
Arguments = ParamSpec("Arguments")
Output = TypeVar("Output")


class Stopwatch:
    """A histogram without locks. With prometheus-client's own, timing a step costs twice as much."""

    def __init__(self) -> None:
        self.counts, self.total_s = [0] * len(BOUNDS_S), 0.0

    def observe(self, spent_s: float) -> None:
        self.counts[bisect_left(BOUNDS_S, spent_s)] += 1
        self.total_s += spent_s


STOPWATCHES: dict[Stage, Stopwatch] = {stage: Stopwatch() for stage in get_args(Stage)}


def timed(stage: Stage) -> Callable[[Callable[Arguments, Iterator[Output]]], Callable[Arguments, Iterator[Output]]]:
    """Times a generator's own work. While it waits at a yield, the stages after it do theirs."""
    observe = STOPWATCHES[stage].observe

    def decorate(step: Callable[Arguments, Iterator[Output]]) -> Callable[Arguments, Iterator[Output]]:
        @wraps(step)
        def timed_step(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Iterator[Output]:
            spent_s, resumed_s = 0.0, perf_counter()
            for output in step(*args, **kwargs):
                spent_s += perf_counter() - resumed_s
                yield output
                resumed_s = perf_counter()
            observe(spent_s + perf_counter() - resumed_s)

        return timed_step

    return decorate


class _StepDurations(Collector):
    def collect(self) -> Iterator[HistogramMetricFamily]:
        family = HistogramMetricFamily("nodewake_step_duration_seconds", "A stage's work on a batch", labels=["stage"])
        for stage, stopwatch in STOPWATCHES.items():
            buckets = zip(map(floatToGoString, BOUNDS_S), accumulate(stopwatch.counts), strict=True)
            family.add_metric([stage], list(buckets), stopwatch.total_s)
        yield family


REGISTRY.register(_StepDurations())

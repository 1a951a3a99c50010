"""Keeps the failure of one network's model from the others, and turns it into an alert."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from textwrap import shorten
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import TaggedOutput

from nodewake.connectors.readings.times import format_time
from nodewake.models.alerts import FindingAlert
from nodewake.models.mishaps import Breakdown, Mishap, Part
from nodewake.models.stream.snapshots import Snapshots
from nodewake.models.stream.ticks import span_us
from nodewake.pipelines.networks import Network
from nodewake.pipelines.transforms.coders import state_spec

log = logging.getLogger(__name__)

ALERTS = "alerts"
BREAKDOWN = "{} breakdown"  # the name of a part's state
ERROR_CHARACTERS = 200


class ModelError(RuntimeError):
    """A model has failed on a recording, whose output must be whole."""


def breakdown_state(part: Part) -> Any:
    return beam.DoFn.StateParam(state_spec(BREAKDOWN.format(part), Breakdown))


def tagged_alert(network: str, model: str, finding: Any) -> Any:
    return TaggedOutput(ALERTS, FindingAlert(network, model, finding))


@dataclass(slots=True)
class Guard:
    """Of one part of one network. Its methods return that part's outputs, with its own alerts tagged among them."""

    network: Network
    part: Part
    model: str
    stored: Any  # a Breakdown, while there is one
    advance: Callable[[Snapshots], list[Any]]  # a list, or the steps after it would fail in here
    forget: Callable[[int], list[Any]]  # drops the state, which a failure may have left half changed, at that time
    bypass: Callable[[Snapshots], list[Any]] = lambda _: []  # for those that the model does not take
    alerted: bool = False

    def run(self, snapshots: Snapshots) -> list[Any]:
        if self.stored.read():
            return self.one_by_one(snapshots)
        try:
            return self.advance(snapshots)
        except Exception as error:
            if len(snapshots) == 1 or not self.network.source.is_live:
                return self.fail(error, snapshots) + self.bypass(snapshots)
            # The alert's ID must not depend on how the snapshots were batched, so the one at fault is looked for.
            outputs = self.forget(int(snapshots.time_us[0])) + self.one_by_one(snapshots)
            return outputs if self.alerted else outputs + self.fail(error, snapshots[-1:])

    def one_by_one(self, snapshots: Snapshots) -> list[Any]:
        outputs = []
        for row, now_us in enumerate(snapshots.time_us.tolist()):
            breakdown: Breakdown | None = self.stored.read()
            if breakdown and now_us < breakdown.retry_us:
                outputs += self.bypass(snapshots[row : row + 1])
                continue
            try:
                outputs += self.advance(snapshots[row : row + 1])
            except Exception as error:
                outputs += self.fail(error, snapshots[row:]) + self.bypass(snapshots[row : row + 1])
                continue
            if breakdown and breakdown.succeed(now_us):
                self.stored.clear()
                outputs.append(self._tell(breakdown.model, breakdown.told.resolved(now_us)))
            elif breakdown:
                self.stored.write(breakdown)
        return outputs

    def fail(self, error: Exception, snapshots: Snapshots) -> list[Any]:
        """At the first of these."""
        now_us, said = int(snapshots.time_us[0]), shorten(f"{type(error).__name__}: {error}", ERROR_CHARACTERS)
        mishap = Mishap(now_us, self.part, said.removesuffix(":"))
        if not self.network.source.is_live:
            raise ModelError(f"{self.network.name}, from {format_time(now_us)}: {mishap.summary}") from error
        outputs = self.forget(now_us)
        if not (breakdown := self.stored.read()):
            breakdown = Breakdown(self.model, mishap)
            outputs.append(self._tell(self.model, mishap, error))
        breakdown.fail(now_us, span_us(1, snapshots.tick_s))
        self.stored.write(breakdown)
        return outputs

    def _tell(self, model: str, mishap: Mishap, error: Exception | None = None) -> Any:
        self.alerted = True
        log.log(logging.ERROR if error else logging.INFO, "%s: %s.", self.network.name, mishap.summary, exc_info=error)
        return tagged_alert(self.network.name, model, mishap)

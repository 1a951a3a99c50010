"""Tells the demo's story on the console."""

from dataclasses import dataclass, field

from nodewake.connectors.dashboard.room import Room
from nodewake.connectors.readings.rejects import RejectTally
from nodewake.connectors.readings.times import format_time
from nodewake.models.alerts import Alert, FaultAlert
from nodewake.models.faults.synthetic.simulation import TrueEvent
from nodewake.models.stream.snapshots import Snapshots
from nodewake.pipelines.console import results

AHEAD_TICKS, TICKS_PER_REPORT = 6, 12


@dataclass
class Narrator:
    room: Room
    since_us: int  # on the roads, before which they only warm up
    events: dict[int, TrueEvent]  # by onset
    rejects: RejectTally = field(default_factory=RejectTally)

    def tell_alert(self, alert: Alert) -> None:
        if not isinstance(alert, FaultAlert):
            if alert.finding.onset_us >= self.since_us and (alert.revision == 1 or alert.status == "resolved"):
                word = alert.kind if alert.status == "firing" else "resolved"
                when = _minute(alert.finding.onset_us)
                results.print(f"{alert.network:<7} {when}   {word.upper()}  {alert.finding.summary}", style="yellow")
        elif alert.revision == 1:
            true = self.events.pop(alert.fault.onset_us, None)
            truth = (
                f"{true.fault_type} {true.phases} at bus {true.bus}, {true.ohm:.2g} Ω"
                if true and true.ohm
                else "no fault"
            )
            said = f"{format_time(alert.fault.onset_us)[11:23]}  ALERT  {alert.fault.summary} (simulated: {truth})"
            results.print(f"feeder  {said}", style="red")

    def tell_error(self, element: tuple[str, Snapshots]) -> None:
        network, snapshots = element
        due = (snapshots.tick % TICKS_PER_REPORT == 0) & (snapshots.time_us >= self.since_us)
        if network == "roads" and due.any() and (score := self.room.score(network, AHEAD_TICKS, 0)):
            errors = f"{score.model:.1f} mph off; the last value, {score.last_value:.1f}"
            results.print(f"roads   {_minute(snapshots.time_us[-1])}   30-minute forecasts are {errors}")


def _minute(time_us: int) -> str:
    return format_time(time_us)[5:16].replace("T", " ")

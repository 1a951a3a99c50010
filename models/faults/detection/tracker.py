"""Follows events frame by frame, and decides which are faults, and which are the same fault."""

import numpy as np

from nodewake.models.faults.detection import reclosing, switching
from nodewake.models.faults.detection.baseline import BASELINE_FRAMES, Baseline, without_frozen
from nodewake.models.faults.detection.burst import PRESENT_SHARE, STILL_FRAMES, decays, share_of
from nodewake.models.faults.detection.change import Change, deep
from nodewake.models.faults.detection.event import Frames
from nodewake.models.faults.detection.ledger import Ledger
from nodewake.models.faults.detection.outage import is_fading, is_outage
from nodewake.models.faults.detection.record import LEAD_FRAMES, Record
from nodewake.models.faults.detection.state import Before, Event, FaultState, Finding, Sag
from nodewake.models.faults.detection.topology import Topologies
from nodewake.models.faults.location.describe import Diagnosis

MIN_BASELINE_FRAMES = 2


class Tracker:
    """Works on the frames in a state. `row` is the one being taken, and no later one is looked at."""

    def __init__(self, topologies: Topologies, state: FaultState, with_evidence: bool) -> None:
        self._topologies, self._state, self._is_current = topologies, state, topologies.probes.is_current
        self._with_evidence = with_evidence
        self.ledger = Ledger(state, topologies.probes)

    def take(self, row: int, jumped: bool) -> None:
        state, self.ledger.row = self._state, row
        if jumped and not state.event:
            self._begin(row)
        if state.event:
            frames = self._frames(state.event, row)
            if frames.are_complete:
                self._conclude(state.event, frames, row)
            elif not state.sag:
                self._warn(state.event, frames)
        elif state.sag:
            self._await_recovery(state.sag, row, row)

    def interrupt(self, row: int) -> None:
        """No frame follows this one for a while, as when a trip takes the sensors' own supply."""
        state, self.ledger.row = self._state, row
        if state.event:
            frames = self._frames(state.event, row)
            if len(frames.time_s) > 1 and not frames.plateau[:-1].any():  # the last may hold some of the trip
                frames = self._frames(state.event, row - 1)
            self._conclude(state.event, frames, row)
        if state.sag:
            self.ledger.release(state.sag)

    def _begin(self, row: int) -> None:
        state, now_us = self._state, int(self._state.time_us[row])
        state.recent = [recent for recent in state.recent if reclosing.is_open(recent, now_us)]
        if state.sag:  # from the frame before, by which a trip's first frame is known for a mixture
            state.event = Event(int(state.time_us[row - 1]), before=state.sag.before) if state.sag.before else None
        elif row - state.row_of(state.steady_since_us) >= MIN_BASELINE_FRAMES:
            state.event = Event(now_us)
        else:
            state.steady_since_us = now_us

    def _warn(self, event: Event, frames: Frames) -> None:
        """Reports the first deep frame at once, unless switching or a reclosure could be behind it."""
        if event.reported or self._state.recent or switching.coincides(self._state.switched_us, event.start_us):
            return
        is_deep = deep(frames.voltages, frames.baseline.phasor_pu[~self._is_current])
        if is_deep[-1] and not is_deep[:-1].any() and not is_fading(frames.voltages[-1]):
            finding = self._locate(event, frames, Change.of(frames), self._onset_us(event, frames), ongoing=True)
            if finding and finding.fault.bus:
                event.reported, event.record = finding.fault, finding.record
                self.ledger.announce(finding)

    def _conclude(self, event: Event, frames: Frames, row: int) -> None:
        state = self._state
        state.event = None
        if state.sag:
            self._later_stage(state.sag, event, frames)
        else:
            change = Change.of(frames)
            if not (event.reported or change.is_significant or frames.revived.any() or frames.lost.any()):
                return
            if not self._is_restoration(event, frames, change):
                self._first_stage(event, frames, change)
        still_row = max(row + 1 - STILL_FRAMES, state.row_of(event.start_us))
        state.steady_since_us = int(state.time_us[still_row])
        if state.sag:
            self._await_recovery(state.sag, row, still_row)

    def _is_restoration(self, event: Event, frames: Frames, change: Change) -> bool:
        """Supply that comes back after a trip belongs to the fault that made it trip, which may be there still."""
        for recent in reversed(self._state.recent):
            if reclosing.restores(frames, change, recent.finding.change):
                self._state.sag = Sag.of(recent.finding.change, event.start_us)
                self.ledger.remember(recent.finding, event.start_us)
                return True
        return False

    def _first_stage(self, event: Event, frames: Frames, change: Change) -> None:
        state, before = self._state, self._before(event)
        warned = Finding(event.reported, change, before.closed, event.record) if event.reported else None
        is_pickup = frames.revived.any() and not change.is_deep  # of the load on a part that was dead
        if decays(frames.share) or is_pickup:
            if warned:
                self.ledger.withdraw(warned)
            return
        finding = self._locate(event, frames, change, self._onset_us(event, frames))
        finding = finding if finding and finding.fault.bus else warned or finding
        if not finding:
            return
        sag = state.sag = Sag.of(change, event.start_us)
        if earlier := reclosing.recognise(finding, state.recent, self._topologies):
            latest = reclosing.after_shot(earlier, finding)
            self.ledger.report(latest, earlier.fault)
            self.ledger.remember(latest, event.start_us)
            return
        sag.before, sag.finding = before, finding
        sag.held = not warned and switching.is_doubtful(finding, state.switched_us, state.switches_report)
        if not sag.held:
            self.ledger.report(finding, event.reported)

    def _later_stage(self, sag: Sag, event: Event, frames: Frames) -> None:
        earlier = sag.finding
        if not (earlier and reclosing.has_grown(frames, sag.depth)):
            return
        finding = self._locate(event, frames, Change.of(frames), earlier.fault.onset_us)
        if not (finding and finding.fault.bus):
            return
        if earlier.fault.bus and not set(finding.fault.phases) >= set(earlier.fault.phases):  # another, beside it
            self.ledger.release(sag)
            finding = finding.dated(self._onset_us(event, frames))
        elif (finding.fault.bus, finding.fault.fault_type) == (earlier.fault.bus, earlier.fault.fault_type):
            return
        sag.finding, sag.depth, sag.held = finding, finding.change.depth, False
        self.ledger.report(finding)

    def _await_recovery(self, sag: Sag, row: int, still_row: int) -> None:
        state, now_us = self._state, int(self._state.time_us[row])
        depth = state.magnitude_pu[row] / np.where(self._is_current, np.nan, sag.before_pu) - 1
        recovered = share_of(sag.depth, depth[None])[0] < PRESENT_SHARE
        if recovered or now_us >= sag.until_us or (reclosing.differs(depth, sag.depth) and is_outage(depth)):
            self.ledger.release(sag)
            state.sag, state.steady_since_us = None, int(state.time_us[still_row])
        elif sag.finding and switching.is_explained(sag.finding, state.switched_us, now_us):
            state.sag = None
            if not sag.held:
                self.ledger.withdraw(sag.finding)
        elif sag.finding and switching.is_ruled_out(sag.finding, state.switched_us, now_us):
            self.ledger.release(sag)

    def _before(self, event: Event) -> Before:
        state = self._state
        if not event.before:
            start = state.row_of(event.start_us)
            steady = slice(max(state.row_of(state.steady_since_us), start - BASELINE_FRAMES), start)
            baseline = Baseline.fit(*state.frames(steady, event.start_us), self._is_current)
            lead_us = int(state.time_us[max(steady.start, start - LEAD_FRAMES)])
            event.before = Before(event.start_us, baseline, state.closed or self._topologies.grid.closed, lead_us)
        return event.before

    def _frames(self, event: Event, row: int) -> Frames:
        before, start = self._before(event), self._state.row_of(event.start_us)
        time_s, phasor_pu = self._state.frames(slice(start, row + 1), before.until_us)
        frames = Frames(before.baseline, time_s, without_frozen(phasor_pu))
        sensor = self._topologies.probes.sensor
        return frames.without_fillers(sensor).without_failure(sensor)

    def _onset_us(self, event: Event, frames: Frames) -> int:
        onset_us = int(self._state.time_us[self._state.row_of(event.start_us) + frames.onset_row])
        return event.reported.onset_us if event.reported else onset_us

    def _locate(
        self, event: Event, frames: Frames, change: Change, onset_us: int, ongoing: bool = False
    ) -> Finding | None:
        closed = self._topologies.credible(self._before(event).closed, change)
        diagnosis = self._topologies.diagnose(change, closed, onset_us, ongoing)
        if not diagnosis:
            return None
        record = self._record(event, frames, change, diagnosis) if self._with_evidence else None
        return Finding(diagnosis.fault, change, closed, record)

    def _record(self, event: Event, frames: Frames, change: Change, diagnosis: Diagnosis) -> Record:
        state, before = self._state, self._before(event)
        lead, jump, start = map(state.row_of, (before.lead_us, before.until_us, event.start_us))
        magnitude_pu, stop = state.magnitude_pu, start + len(frames.time_s)
        plateau_pu = magnitude_pu[start:stop][frames.plateau]
        record = Record.of(change, magnitude_pu[lead:jump], plateau_pu, diagnosis.explained_pu())
        return record.extended(state.time_us[lead:stop], magnitude_pu[lead:stop])

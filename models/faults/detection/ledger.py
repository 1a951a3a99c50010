"""What has been said about each fault."""

from dataclasses import replace

from nodewake.models.faults.detection.evidence import evidence_of
from nodewake.models.faults.detection.state import FaultState, Finding, Recent, Sag
from nodewake.models.faults.fault import Fault
from nodewake.models.faults.physics.probes import Probes


class Ledger:
    def __init__(self, state: FaultState, probes: Probes) -> None:
        self._state, self._probes = state, probes
        self.row = 0  # of the frame that decides what is said now
        self.news: list[Fault] = []
        self.findings: dict[int, Finding] = {}  # the last word on each fault, by onset

    def announce(self, finding: Finding) -> None:
        state, fault, rows = self._state, finding.fault, slice(self.row + 1)
        if finding.record:
            record = finding.record.extended(state.time_us[rows], state.magnitude_pu[rows])
            fault = replace(fault, evidence=evidence_of(record, self._probes, fault.onset_us))
        self.news.append(fault)

    def report(self, finding: Finding, said: Fault | None = None) -> None:
        """It is no news if it is what was said before."""
        self.findings[finding.fault.onset_us] = finding
        if finding.fault != said:
            self.announce(finding)
        self.remember(finding, finding.fault.onset_us)

    def release(self, sag: Sag) -> None:
        if sag.held and sag.finding:
            sag.held = False
            self.report(sag.finding)

    def withdraw(self, finding: Finding) -> None:
        self.report(replace(finding, fault=replace(finding.fault, withdrawn=True)))
        self._forget(finding)

    def remember(self, finding: Finding, shot_us: int) -> None:
        self._forget(finding)
        self._state.recent.append(Recent(finding, shot_us))

    def _forget(self, finding: Finding) -> None:
        state = self._state
        state.recent = [recent for recent in state.recent if recent.finding.fault.onset_us != finding.fault.onset_us]

"""Knows a fault again: when it spreads, and when a breaker recloses onto it."""

from dataclasses import replace

import numpy as np

from nodewake.models.arrays import Floats
from nodewake.models.faults.detection.burst import NOISE_RATIO, PRESENT_SHARE
from nodewake.models.faults.detection.change import Change
from nodewake.models.faults.detection.event import Frames
from nodewake.models.faults.detection.state import Finding, Recent
from nodewake.models.faults.detection.topology import Topologies
from nodewake.models.faults.fault import Fault
from nodewake.models.stream.ticks import US

MAX_DEAD_US, MAX_SEQUENCE_US = 35 * US, 300 * US
PLAUSIBLE = 0.02  # the probability of a place
MIN_GROWTH = 0.15
# What the loads and the source do during a dead time, and the angle by which the loss of load turns the voltages.
DEAD_TIME_PU, DEAD_TIME_RAD = 2e-3, 1e-2


def is_open(recent: Recent, now_us: int) -> bool:
    """Whether another shot may still come."""
    return now_us - recent.last_shot_us <= MAX_DEAD_US and now_us - recent.finding.fault.onset_us <= MAX_SEQUENCE_US


def restores(frames: Frames, change: Change, earlier: Change) -> bool:
    """Whether an event brings back the supply that was lost since an earlier change, healthy or not."""
    if np.any(frames.revived & np.isfinite(earlier.steady_pu)):
        return True
    depth = change.depth
    away = np.abs(change.steady_pu) * (1 + depth) - np.abs(earlier.steady_pu)
    return bool(np.nansum(away[depth != 0] ** 2) < PRESENT_SHARE**2 * (depth @ depth))


def recognise(shot: Finding, recents: list[Recent], topologies: Topologies) -> Finding | None:
    """The earlier fault that this one repeats, if any."""
    earlier = [recent.finding for recent in reversed(recents)]
    if shot.fault.bus:  # or else its phases mean little
        earlier = [one for one in earlier if _phases_nest(shot.fault, one.fault)]
    same = next((one for one in earlier if _is_same(shot, one)), None)
    if same or not earlier:
        return same
    # A recloser that has opened since is closed again now, whether or not it has said so.
    latest = earlier[0]
    again = topologies.diagnose(_rebased(shot.change, latest.change), latest.closed, 0)
    return latest if again and _is_same(replace(shot, fault=again.fault), latest) else None


def after_shot(earlier: Finding, shot: Finding) -> Finding:
    """A fault seen again is news only if it has spread, or was seen only in part and is now placed elsewhere."""
    spread = set(shot.fault.phases) > set(earlier.fault.phases)
    clearer = shot.change.whole and not earlier.change.whole and shot.fault.bus != earlier.fault.bus
    comparable = shot.closed == earlier.closed and _is_same(shot, earlier)
    return shot.continuing(earlier) if comparable and (spread or clearer) else earlier


def differs(depth: Floats, earlier_depth: Floats) -> bool:
    """Both are relative changes of magnitudes [probe]. The first is NaN where missing, and the second zero."""
    apart = np.nansum((depth - earlier_depth)[earlier_depth != 0] ** 2)
    return bool(apart > MIN_GROWTH**2 * (earlier_depth @ earlier_depth))


def has_grown(frames: Frames, earlier_depth: Floats) -> bool:
    """Whether a sag took another shape or size, and did not merely shrink."""
    depth = np.fmin.reduce(np.abs(1 + frames.relative[frames.plateau]) - 1, initial=np.inf)
    depth = np.where(np.isfinite(depth), depth, earlier_depth)
    seen = earlier_depth != 0
    noise = np.count_nonzero(seen) * (NOISE_RATIO * frames.baseline.noise_pu) ** 2
    larger = np.sum(depth[seen] ** 2) > earlier_depth @ earlier_depth + noise
    return bool(larger) and differs(depth, earlier_depth)


def _rebased(change: Change, earlier: Change) -> Change:
    """As if from the grid before an earlier change, whose load has been off since, and comes back with the fault."""
    change = change[np.isfinite(earlier.steady_pu[change.probes])]
    before_pu = earlier.steady_pu[change.probes]
    turn = np.exp(1j * np.angle(np.vdot(change.before_pu[~change.is_current], before_pu[~change.is_current])))
    during_pu = turn * change.during * np.where(change.is_current, 1, change.before_pu)
    return replace(
        change,
        steady_pu=earlier.steady_pu,
        before_pu=before_pu,
        relative=(during_pu - before_pu) / np.where(change.is_current, 1, before_pu),
        drift_pu=max(change.drift_pu, DEAD_TIME_PU),
        drift_rad=max(change.drift_rad, DEAD_TIME_RAD),
    )


def _phases_nest(fault: Fault, other: Fault) -> bool:
    return set(fault.phases) <= set(other.phases) or set(fault.phases) >= set(other.phases)


def _is_same(one: Finding, other: Finding) -> bool:
    """Whether both may be at one place, on the same phases or on some of them."""
    if not _phases_nest(one.fault, other.fault):
        return False
    if not (one.fault.bus and other.fault.bus):
        return one.fault.bus == other.fault.bus
    # What was seen only in part may hold some of the trip too, which its probabilities do not allow for.
    least = PLAUSIBLE if one.change.whole and other.change.whole else 0
    places, others = ({c.bus for c in it.fault.candidates if c.probability >= least} for it in (one, other))
    return bool(places & others)

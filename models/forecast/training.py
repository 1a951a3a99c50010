"""Trains a forecaster within a budget of time."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from nodewake.models.errors import InputError
from nodewake.models.forecast.calendar import Calendar
from nodewake.models.forecast.descent import Descent
from nodewake.models.forecast.encoding import Encoder
from nodewake.models.forecast.forecaster import Forecaster
from nodewake.models.forecast.graph import Graph
from nodewake.models.forecast.network import Architecture, GcdeGru
from nodewake.models.forecast.outages import with_outages
from nodewake.models.forecast.profile import Days
from nodewake.models.forecast.scaling import Scaling
from nodewake.models.forecast.similarity import similar_sensors
from nodewake.models.forecast.validation import Tally, Validation, calibrate, score, summarise
from nodewake.models.forecast.windows import Windows
from nodewake.models.stream.snapshots import Snapshots

HELD_OUT = 0.1
WINDOW = 3  # snapshots that one gradient runs back through
STEP_SENSORS = 1200  # sensors × lanes in one step
MAX_LANES = 32
MAX_EPOCHS = 20
MIN_STEPS = 600
MAX_CHECKS = 30
MAX_CHECK_WINDOWS = 200
MIN_CHECK_LANE = 48  # snapshots; each lane starts with a young hidden state
# Shares of the time that is left when training starts.
GRAPH_SHARE = 0.05
CHECK_SHARE = 0.05
SPARE_SHARE = 0.01


@dataclass(frozen=True)
class Progress:
    done: float  # from 0 to 1; ahead of the budget when there is more time than the history can use
    epochs: float
    error_ratio: float  # the best held-out error so far, over the last value's


def train(
    history: Snapshots,
    graph: Graph | None,
    *,
    timezone: str,
    horizon: int,
    seed: int,
    device: torch.device,
    spent: Callable[[], float],
    report: Callable[[Progress], None],
) -> tuple[Forecaster, Validation]:
    """Returns before `spent()`, the share of the budget that is used, reaches 1."""
    split = _first_held_out(history, horizon)
    past = history[:split]
    scaling = Scaling.fit(history, split)
    level = torch.as_tensor(np.where(history.fresh, scaling.level(history.value), np.nan), device=device)
    calendar = Calendar.fit(past.tick, history.tick_s, timezone)
    days = Days.of(level[:split], past.tick, calendar, seed)
    taught = Windows(with_outages(past, seed), level[:split], Encoder(scaling, calendar, days, horizon))
    held_out = Windows(history, level, Encoder(scaling, calendar, days.profile(), horizon))
    # The stream gets the profile of all the days, as the held-out ones are the most recent.
    encoder = Encoder(scaling, calendar, Days.of(level, history.tick, calendar, seed).profile(), horizon)

    graphs = _graphs(graph, level[:split], spent)
    torch.manual_seed(seed)
    network = GcdeGru(Architecture(), graphs, *history.layout.shape, horizon).to(device)
    lanes = min(MAX_LANES, max(1, STEP_SENSORS // len(history.layout.sensors)))
    descent = Descent(network, taught, WINDOW, lanes, seed)

    check_lanes = min(lanes, max(1, (len(history) - split) // MIN_CHECK_LANE))
    check = partial(score, descent.average, held_out, split, WINDOW, check_lanes)
    best, tallies = _descend(descent, check, spent, report)
    forecaster = Forecaster(history.layout, encoder, best, calibrate(tallies))
    return forecaster, summarise(tallies, history.layout.channels)


def _first_held_out(history: Snapshots, horizon: int) -> int:
    if horizon < 1:
        raise InputError(f"The horizon must be at least 1 tick, not {horizon}.")
    least_held_out = horizon + 2 * WINDOW
    if len(history) < 3 * least_held_out:
        raise InputError(
            f"Training to forecast {horizon} ticks ahead needs readings on at least {3 * least_held_out} ticks "
            f"of {history.tick_s} s, and the history has {len(history)}."
        )
    if not (np.diff(history.tick) <= horizon).any():
        raise InputError(
            f"No two snapshots of the history are within {horizon} ticks of {history.tick_s} s, so there is "
            "nothing to learn from. Set a longer tick."
        )
    return len(history) - max(least_held_out, int(HELD_OUT * len(history)))


def _graphs(given: Graph | None, level: Tensor, spent: Callable[[], float]) -> list[Graph]:
    deadline = _after(GRAPH_SHARE, spent())
    similar = similar_sensors(level, lambda: spent() < deadline)
    if given is None:
        return [similar]
    relations = [given, given.reversed(), similar]
    return [Graph.union(relations), *relations]


def _descend(
    descent: Descent,
    check: Callable[[], Iterator[Tally]],
    spent: Callable[[], float],
    report: Callable[[Progress], None],
) -> tuple[GcdeGru, list[Tally]]:
    """The weights that scored best on the held-out end, and their scores."""
    # 1. Score the untrained network, which is the last value. That finds how long a check the budget can afford.
    entered = spent()
    best, best_tallies = deepcopy(descent.average), []
    for tally in islice(check(), MAX_CHECK_WINDOWS):
        best_tallies.append(tally)
        if len(best_tallies) >= 2 and spent() > _after(CHECK_SHARE, entered):
            break
    last_value_error = _error(best_tallies)
    start = now = spent()
    check_cost = start - entered
    step_cost = 4 * check_cost / (len(best_tallies) + 1)  # a guess, until a step is timed
    end = _after(1 - SPARE_SHARE, start) - 2 * check_cost
    checks = int(np.clip(CHECK_SHARE * (end - start) / max(check_cost, 1e-9), 1, MAX_CHECKS))

    # 2. Descend until time runs out or the history is used up, checking at the end and on the way:
    # most often early on, where a short history is at its best.
    done, checked = 0.0, 0
    while done < 1 and now + step_cost < end:
        descent.step(done)
        before, now = now, spent()
        step_cost = max(now - before, 0.9 * step_cost)
        used_up = min(descent.epochs / MAX_EPOCHS, descent.steps / MIN_STEPS)
        done = 1.0 if now + step_cost >= end else min(1.0, max(used_up, (now - start) / (end - start)))
        if int(done**0.5 * checks) > checked:
            checked = int(done**0.5 * checks)
            tallies = list(islice(check(), len(best_tallies)))
            if _error(tallies) < _error(best_tallies):
                best, best_tallies = deepcopy(descent.average), tallies
            now = spent()
        report(Progress(done, descent.epochs, _error(best_tallies) / last_value_error if last_value_error else 1.0))
    return best, best_tallies


def _after(share: float, now: float) -> float:
    """What `spent` will read when that share of the remaining time has passed."""
    return now + share * (1 - now)


def _error(tallies: list[Tally]) -> float:
    return sum(tally.level_error for tally in tallies)

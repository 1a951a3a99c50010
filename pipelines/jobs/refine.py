"""From a locator and a recording of real faults to a better locator."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from statistics import median

import numpy as np
from threadpoolctl import threadpool_limits

from nodewake.connectors.faults.confirmed import match, read_confirmed
from nodewake.connectors.faults.folder import load_locator, save_locator
from nodewake.connectors.faults.history import load_history, save_history
from nodewake.connectors.files.recording import open_recording
from nodewake.connectors.files.survey import survey_tick
from nodewake.connectors.model_folder import LOCATOR, staged_model
from nodewake.connectors.readings.records import UNNAMED_CHANNEL
from nodewake.connectors.readings.times import format_time
from nodewake.models.errors import InputError
from nodewake.models.faults.finder import FaultFinder
from nodewake.models.faults.learning.ranker import LearnedRanker
from nodewake.models.faults.physics.grid import Grid, Kind
from nodewake.models.faults.refinement.history import Case, History
from nodewake.models.faults.refinement.refine import ROUNDS, Outcome, Refined, Refiner
from nodewake.models.faults.refinement.unknowns import Causes
from nodewake.pipelines.console import progress_bar
from nodewake.pipelines.jobs.recorded import snapshots_of

log = logging.getLogger(__name__)

NAMED_LINES = 5
WHY_UNCHANGED = {
    Outcome.TOO_FEW_PLACES: "these faults are at too few places. They are kept, to count when more are added",
    Outcome.NO_ERROR: "these faults show no error in it",
    Outcome.NO_GAIN: "it has errors, but correcting them does not clearly place simulated faults better",
}


def refine_locator(
    paths: Sequence[Path],
    model: Path,
    confirmed: Path | None,
    out: Path,
    *,
    zone: str | None = None,
    network: str | None = None,
    tick_s: Fraction | None = None,
) -> str:
    """Writes the model, and says what was found and changed."""
    stored = load_locator(model)
    earlier, ranker = load_history(model) or History(stored.grid), LearnedRanker.of(stored.weights)
    entries = read_confirmed(confirmed, earlier.grid, zone) if confirmed else []
    with staged_model(out, LOCATOR) as stage, threadpool_limits(1):
        finder = FaultFinder(earlier.grid, stored.sensors, ranker)
        with open_recording(paths, UNNAMED_CHANNEL, zone) as everything:
            recording = everything.of_one_network(network)
            findings = finder.review(snapshots_of(recording, finder.layout, tick_s or survey_tick(recording)))
        history = earlier.with_cases(
            Case(one.fault.onset_us, one.change, one.closed, placed=one.fault.bus is not None) for one in findings
        )
        if not history.cases:
            raise InputError(f"There is no fault in {recording.name} to refine {model} with.")
        history = history.with_confirmations(match(entries, [case.onset_us for case in history.cases]))

        with progress_bar() as bar:
            task = bar.add_task(f"{len(history.cases):,} faults", total=(ROUNDS + 1) * len(history.cases))
            refined = Refiner(history, stored.sensors, ranker).refine(advance=lambda: bar.advance(task))
            bar.update(task, total=1, completed=1)
        about = stored.training | {"recorded_faults": len(history.cases)}
        save_locator(replace(stored, grid=refined.grid, training=about), stage)
        save_history(history, stage)
    _warn_of_doubts(history, refined)
    return "\n".join(_report(history, len(history.cases) - len(earlier.cases), refined))


def _warn_of_doubts(history: History, refined: Refined) -> None:
    review, buses = refined.after, history.grid.buses
    for index, case in enumerate(history.cases):
        if case.confirmed and index not in review.believed:
            said = f"The fault of {format_time(case.onset_us)} is confirmed at bus {buses[case.confirmed.bus]}"
            fit = f"bus {buses[review.first(index)]} far better" if index in review.outputs else "no fault on this grid"
            log.warning("%s, but its readings fit %s. The confirmation is not used.", said, fit)


def _report(history: History, new: int, refined: Refined) -> Iterator[str]:
    before, after = refined.before, refined.after
    confirmed = sum(case.confirmed is not None for case in history.cases)
    yield (
        f"Faults: {len(history.cases):,}, of which {new:,} new. {len(after.outputs):,} fit this grid. "
        f"Confirmations: {confirmed:,}, of which {len(after.believed):,} used."
    )
    if not refined.causes:
        yield f"The grid model stays as it was given: {WHY_UNCHANGED[refined.outcome]}."
        return
    yield from _changes(history.grid, refined.causes)
    unexplained = [f"{median(review.unexplained.values()):.2%}" for review in (before, after)]
    yield "Left unexplained of a typical fault's readings: {} before, {} after.".format(*unexplained)
    if after.believed:
        hits = (review.hits(after.believed) for review in (before, after))
        yield "Confirmed places that come first: {} before, {} after (having learned from them).".format(*hits)


def _changes(grid: Grid, causes: Causes) -> Iterator[str]:
    def impedance(log_admittance: complex) -> str:
        return f"{np.expm1(-log_admittance.real):+.1%} and {-np.degrees(log_admittance.imag):+.1f}°"

    lines, source = grid.of_kind(Kind.LINE), grid.of_kind(Kind.SOURCE)[0]
    lines = lines[causes.admittance[lines] != 0]
    yield "Changes of impedance, in size and angle:"
    yield f"  the source: {impedance(causes.admittance[source])}"
    if len(lines):
        common, earth = causes.admittance[lines].mean(), causes.earth[lines].mean()
        yield f"  all lines: {impedance(common)}; their earth return, beyond that: {impedance(earth)}"
        # Neighbours that were corrected together have one value, which says nothing of any one of them.
        beyond, first, count = np.unique(causes.admittance[lines] - common, return_index=True, return_counts=True)
        for section in np.argsort(-np.abs(beyond))[:NAMED_LINES]:
            name, others = grid.branches[lines[first[section]]].name, count[section] - 1
            together = f" and {others:,} near it" if others else ""
            yield f"  line {name}{together}, beyond that: {impedance(beyond[section])}"

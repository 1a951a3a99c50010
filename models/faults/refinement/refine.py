"""Locates recorded faults, shares their few labels, corrects the grid model by them, and does so again."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import count, groupby

import numpy as np

from nodewake.models.faults.location.search import Answer
from nodewake.models.faults.locator import MAX_UNEXPLAINED, Locator, Ranker
from nodewake.models.faults.physics.grid import Grid
from nodewake.models.faults.physics.probes import Sensor
from nodewake.models.faults.refinement.belief import Belief, Update
from nodewake.models.faults.refinement.equations import equations
from nodewake.models.faults.refinement.history import History
from nodewake.models.faults.refinement.labels import Label, Places
from nodewake.models.faults.refinement.rehearsal import is_better, rebased
from nodewake.models.faults.refinement.samples import spread
from nodewake.models.faults.refinement.unknowns import Causes, Unknowns

POOR_MISFIT = 4.0  # a fault that fits worse says nothing about the grid
ROUNDS = 3
MIN_LOG_EVIDENCE = 10.0
MIN_PLACES = 10  # that faults must have struck, or half of a small grid's; fewer put as much wrong as right


class Outcome(Enum):
    CORRECTED = auto()
    TOO_FEW_PLACES = auto()
    NO_ERROR = auto()
    NO_GAIN = auto()


@dataclass
class Review:
    """What one grid model makes of the cases, by their index. Those that fit no fault on it are absent."""

    outputs: dict[int, Places] = field(default_factory=dict)  # the locator's own
    unexplained: dict[int, float] = field(default_factory=dict)
    believed: dict[int, int] = field(default_factory=dict)  # the confirmed places that the readings allow

    def first(self, case: int) -> int:
        return max(self.outputs[case], key=self.outputs[case].__getitem__)

    def hits(self, places: Mapping[int, int]) -> int:
        """How many of these cases have their place first, by the locator alone."""
        return sum(self.first(case) == place for case, place in places.items() if case in self.outputs)


@dataclass(frozen=True, eq=False)
class Refined:
    outcome: Outcome
    grid: Grid
    before: Review
    after: Review
    causes: Causes | None = None  # None if the grid model stands


class Refiner:
    def __init__(self, history: History, sensors: Sequence[Sensor], ranker: Ranker | None) -> None:
        self._cases, self._sensors, self._ranker = history.cases, sensors, ranker
        self._given, self._unknowns = self._locator(history.grid), Unknowns(history.grid, sensors)
        search = self._given.search
        self._places = len(set(history.grid.bus_place[search.buses.buses[:, 0]])) if search else 1

    def refine(self, share_labels: bool = True, advance: Callable[[], None] = lambda: None) -> Refined:
        """`advance` is called for each case, in each of up to ROUNDS + 1 passes."""
        unknowns, locator, reviews = self._unknowns, self._given, []
        belief, votes = Belief.prior(len(unknowns)), dict[int, Places]()
        # Voltages cannot tell the scale of all impedances from that of the loads. They would seem to say that it is
        # too large whenever loads are lighter than the model's, as they nearly always are.
        unseen = unknowns.overall * (not any(case.change.is_current.any() for case in self._cases))
        for _ in range(ROUNDS):
            # 1. Each fault gets a soft label. What that leaves of its readings is the grid model's error.
            update = Update(belief, unknowns.family, unseen)
            reviews.append(review := self._review(locator, votes, update, advance))
            if len({review.first(case) for case in review.outputs}) < min(MIN_PLACES, self._places / 2):
                return self._unchanged(Outcome.TOO_FEW_PLACES, reviews[0])
            # 2. All faults together say what is wrong with the model.
            belief = update.belief()
            if belief.log_evidence < MIN_LOG_EVIDENCE:
                return self._unchanged(Outcome.NO_ERROR, reviews[0])
            locator = self._locator(unknowns.corrected(belief.mean))
            # 3. Confirmed places spread over the graph of samples, for the next round's labels.
            if share_labels:
                outputs = [review.outputs.get(index, {}) for index in range(len(self._cases))]
                votes = dict(enumerate(spread(outputs, review.believed)))

        random = np.random.default_rng(0)
        possible = (unknowns.corrected(belief.draw(random)) for _ in count())
        if not is_better(locator, self._given, self._sensors, possible, random):
            return self._unchanged(Outcome.NO_GAIN, reviews[0])
        after = self._review(locator, votes, None, advance)
        return Refined(Outcome.CORRECTED, locator.grid, reviews[0], after, unknowns.causes(belief.mean))

    def _unchanged(self, outcome: Outcome, review: Review) -> Refined:
        return Refined(outcome, self._given.grid, review, review)

    def _review(
        self, normal: Locator, votes: Mapping[int, Places], update: Update | None, advance: Callable[[], None]
    ) -> Review:
        review = Review()
        for index, locator, answer in self._answers(normal, advance):
            label, confirmed = Label.of(answer, locator.weigh(answer)), self._cases[index].confirmed
            review.outputs[index], review.unexplained[index] = label.places, answer.unexplained
            if confirmed:
                place = int(locator.grid.bus_place[confirmed.bus])
                if (told := label.confirmed(place, confirmed)).places.get(place, 0) > 0.5:
                    label, review.believed[index] = told, place
            if index not in review.believed:
                label, confirmed = label.voted(votes.get(index, {})), None
            if update and locator.search:
                update.add(*equations(locator.search, self._unknowns, answer, label, confirmed))
        return review

    def _answers(self, normal: Locator, advance: Callable[[], None]) -> Iterator[tuple[int, Locator, Answer]]:
        """The cases that fit a fault, each on the grid as its switches stood."""
        by_switches = sorted(enumerate(self._cases), key=lambda pair: pair[1].closed)
        for closed, cases in groupby(by_switches, key=lambda pair: pair[1].closed):
            locator = normal if closed == normal.grid.closed else self._locator(normal.grid.switched(closed))
            for index, case in cases:
                change = rebased(case.change, self._given.probes, locator.probes)
                answer = locator.answer(change) if case.placed or case.confirmed else None
                advance()
                if answer and answer.unexplained < MAX_UNEXPLAINED and answer.misfit < POOR_MISFIT:
                    yield index, locator, answer

    def _locator(self, grid: Grid) -> Locator:
        return Locator(grid, self._sensors, self._ranker)

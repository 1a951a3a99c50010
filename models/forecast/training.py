"""Trains a forecaster within a budget of time.

The first member never sees the end of the history, which chooses its weights and calibrates the intervals. The others
learn from all of it, each for as long as the first went on improving.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import torch

from nodewake.models.forecast.course import Course, Weights, weights_of, with_weights
from nodewake.models.forecast.descent import Descent
from nodewake.models.forecast.forecaster import Forecaster
from nodewake.models.forecast.graph import Graph, Graphs
from nodewake.models.forecast.inheritance import Inheritance
from nodewake.models.forecast.lessons import Lessons
from nodewake.models.forecast.limits import Limits
from nodewake.models.forecast.network import GcdeGru
from nodewake.models.forecast.settings import Settings
from nodewake.models.forecast.similarity import similar_sensors
from nodewake.models.forecast.validation import Tally, Validation, calibrate, error_ratio, score, summarise
from nodewake.models.forecast.windows import Windows
from nodewake.models.stream.snapshots import Snapshots

WINDOW = 2  # snapshots that one gradient runs back through
STEP_SENSORS = 1900  # sensors × lanes in one step
MAX_LANES = 32
EPOCHS = 7  # More would only learn the history by heart.
MIN_STEPS = 400
INHERITED_RATE = 0.3  # of the learning rates
MAX_CHECKS = 8
CHECK_SPACING = 0.7  # Under 1, checks come most often early on, where a short history is at its best.
CLOSING_CHECKS = 3
STEP_WINDOWS = 3  # A step takes about as long as checking so many.
MAX_CHECK_WINDOWS = 200
MIN_CHECK_LANE = 48  # snapshots; each lane starts with a young hidden state
LEAST_MEMBER = 0.5  # of its steps; with less time than that, no further member is begun
MEMBER_SLACK = 1.02  # over the first member's error
# Shares of the time that is left when training starts.
GRAPH_SHARE = 0.05
CHECK_SHARE = 0.04
SPARE_SHARE = 0.01


@dataclass(frozen=True)
class Progress:
    member: int  # from 1
    done: float  # of that member, from 0 to 1
    error_ratio: float  # the best held-out error so far, over the last value's
    course: Callable[[], Course]  # what to resume from


def train(
    history: Snapshots,
    graph: Graph | None,
    settings: Settings,
    *,
    spent: Callable[[], float],
    report: Callable[[Progress], None],
    earlier: Forecaster | None = None,
    resume: Course | None = None,
) -> tuple[Forecaster, Validation]:
    """Returns before `spent()`, the share of the budget that is used, reaches 1."""
    limits = Limits.fit(history, settings.ranges)
    inheritance = Inheritance.of(earlier, history, settings) if earlier else None
    lessons = Lessons.of(history, settings, inheritance)
    lanes = lanes_for(len(history.layout.sensors))
    if resume is None:
        deadline = _after(GRAPH_SHARE, spent())
        graphs = Graphs(graph, similar_sensors(lessons.bridged, lambda: spent() < deadline))
        length = max(MIN_STEPS, EPOCHS * lessons.split // (WINDOW * lanes))
        resume = Course(inheritance.graphs(graphs) if inheritance else graphs, length)

    run = _Run(lessons, settings, inheritance, resume, lanes, spent, report)
    tallies = run.first_member()
    stretch = calibrate(tallies, run.check(run.network(0, run.course.members[0]), lessons.darkened(settings.seed)))
    validation = summarise(tallies, history.layout.channels, lessons.encoder.knots)
    if earlier and validation.snapshots < MIN_CHECK_LANE:
        stretch = earlier.stretch
    run.further_members()
    run.inherited_members()
    members = [run.network(0, weights) for weights in run.course.members]
    forecaster = Forecaster(history.layout, lessons.encoder, members, stretch, limits, int(history.tick[-1]))
    return forecaster, validation


def lanes_for(sensors: int) -> int:
    return min(MAX_LANES, max(1, STEP_SENSORS // sensors))


@dataclass
class _Run:
    lessons: Lessons
    settings: Settings
    inheritance: Inheritance | None
    course: Course
    lanes: int
    spent: Callable[[], float]
    report: Callable[[Progress], None]
    end: float = 1.0  # of the descent; the closing checks come after it
    best_ratio: float = 1.0

    def first_member(self) -> list[Tally]:
        """Leaves in the course the weights that scored best on the held-out end, and returns their scores."""
        course, (best, check_cost) = self.course, self._first_check()
        if course.finished:
            return best
        checks = int(np.clip(CHECK_SHARE * (self.end - self.spent()) / check_cost, 1, MAX_CHECKS))
        checked = min(int(course.done**CHECK_SPACING * checks), checks - 1)
        for descent in self._descend(self.lessons.past):
            if (due := int(course.done**CHECK_SPACING * checks)) > checked:
                checked, tallies = due, self.check(descent.average, self.lessons.held_out)
                if error_ratio(tallies) < self.best_ratio:
                    best, self.best_ratio = tallies, error_ratio(tallies)
                    course.members, course.best_steps = [weights_of(descent.average)], course.steps
        course.length = course.best_steps * len(self.lessons.whole.history) // self.lessons.split
        self._finish_member()
        return best

    def further_members(self) -> None:
        course = self.course
        while course.finished < self.settings.members and course.length:
            if not course.steps and self.spent() + LEAST_MEMBER * course.length * course.step_cost > self.end:
                return
            for descent in self._descend(self.lessons.whole):
                # It has seen the held-out end, so this proves little, but it catches a descent that went wrong.
                if course.done == 1 and self._ratio(descent.average) < MEMBER_SLACK * self.best_ratio:
                    course.members.append(weights_of(descent.average))
            self._finish_member()

    def inherited_members(self) -> None:
        """Those of the earlier model that were not trained further, if they are as good as the first."""
        earlier, members = self.inheritance.earlier.members if self.inheritance else (), self.course.members
        left = [self.network(member) for member in range(len(members), min(self.settings.members, len(earlier)))]
        if left and self._ratio(left[0]) < MEMBER_SLACK * self.best_ratio:
            members += map(weights_of, left)

    def network(self, member: int, weights: Weights | None = None) -> GcdeGru:
        torch.manual_seed(self._seed(member))
        settings, shape = self.settings, self.lessons.whole.history.layout.shape
        network = GcdeGru(settings.architecture, self.course.graphs, *shape, settings.horizon).to(settings.device)
        if weights:
            return with_weights(network, weights)
        if self.inheritance:
            self.inheritance.endow(network, member)
        return network.eval().requires_grad_(False)

    def check(self, network: GcdeGru, windows: Windows) -> list[Tally]:
        return list(self._tallies(network, windows))

    def _first_check(self) -> tuple[list[Tally], float]:
        """Scores what there is, at first the last value, for as long as the budget affords. Also returns the cost."""
        course, entered, tallies = self.course, self.spent(), []
        course.members = course.members or [weights_of(self.network(0))]
        for tally in self._tallies(self.network(0, course.members[0]), self.lessons.held_out):
            tallies.append(tally)
            if not course.check_windows and len(tallies) >= 2 and self.spent() > _after(CHECK_SHARE, entered):
                break
        now = self.spent()
        course.check_windows, self.best_ratio, cost = len(tallies), error_ratio(tallies), max(now - entered, 1e-9)
        course.step_cost = course.step_cost or STEP_WINDOWS * cost / (len(tallies) + 1)
        self.end = _after(1 - SPARE_SHARE, now) - CLOSING_CHECKS * cost
        return tallies, cost

    def _tallies(self, network: GcdeGru, windows: Windows) -> Iterator[Tally]:
        lanes = min(self.lanes, max(1, (len(windows.history) - self.lessons.split) // MIN_CHECK_LANE))
        return islice(
            score(network, windows, self.lessons.split, WINDOW, lanes), self.course.check_windows or MAX_CHECK_WINDOWS
        )

    def _ratio(self, network: GcdeGru) -> float:
        return error_ratio(self.check(network, self.lessons.held_out))

    def _descend(self, windows: Windows) -> Iterator[Descent]:
        """Yields after each step of the member in training, until it has taken them all or time runs out."""
        course, member = self.course, self.course.finished
        descent = Descent(self.network(member, course.weights), windows, WINDOW, self.lanes, self._seed(member))
        start, resumed_at, longest_step = self.spent(), course.done, course.step_cost
        if start + longest_step >= self.end:
            if course.steps:  # It was interrupted, and is judged as it stands.
                course.done = 1.0
                yield descent
            return

        def so_far() -> Course:
            return replace(course, weights=weights_of(descent.average))

        while course.done < 1:
            before = self.spent()
            descent.step(course.done, INHERITED_RATE if self.inheritance else 1.0)
            now = self.spent()
            course.steps += 1
            course.step_cost += (now - before - course.step_cost) / descent.steps
            longest_step = max(now - before, 0.9 * longest_step)
            by_clock = resumed_at + (1 - resumed_at) * (now + longest_step - start) / (self.end - start)
            course.done = min(1.0, max(course.steps / course.length, by_clock))
            yield descent
            self.report(Progress(member + 1, course.done, self.best_ratio, so_far))

    def _finish_member(self) -> None:
        course = self.course
        course.finished, course.weights, course.steps, course.done = course.finished + 1, None, 0, 0.0

    def _seed(self, member: int) -> int:
        return int(np.random.SeedSequence([self.settings.seed, member, self.course.steps]).generate_state(1)[0])


def _after(share: float, now: float) -> float:
    """What `spent` will read when that share of the remaining time has passed."""
    return now + share * (1 - now)

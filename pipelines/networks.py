"""A network as the transforms see it: where its readings are, and which models watch it."""

from __future__ import annotations

import logging
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, reduce
from pathlib import Path
from typing import TYPE_CHECKING

from threadpoolctl import threadpool_limits

from nodewake.connectors.model_folder import FORECAST, LOCATOR, kind_of
from nodewake.connectors.readings.sources import Source
from nodewake.models.errors import InputError
from nodewake.models.health.norms import HealthNorms
from nodewake.models.stream.snapshots import Layout
from nodewake.models.stream.timing import TimingSettings

if TYPE_CHECKING:
    from nodewake.models.faults.finder import FaultFinder
    from nodewake.models.forecast.forecaster import Forecaster
    from nodewake.models.forecast.worker import Worker
    from nodewake.models.watch import Watch

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ForecastModel:
    folder: Path
    device: str = "auto"

    def load(self) -> Forecaster:
        return self.watch().forecaster

    def worker(self, networks: int) -> Worker:
        from nodewake.models.forecast.worker import Worker

        return Worker.of(self.load(), networks)

    @cache  # noqa: B019 - a model is meant to be loaded once, and to last as long as the process
    def watch(self) -> Watch:
        # Imported here, so that a job without forecasts never waits for torch.
        from nodewake.connectors.forecast.device import choose_device, describe_device
        from nodewake.connectors.forecast.folder import load_watch

        watch = load_watch(self.folder, choose_device(self.device))
        log.info("Model %s forecasts on %s.", watch.forecaster.id, describe_device(watch.forecaster.device))
        if watch.no_better:
            log.warning("In training it was no better than the last value for %s.", ", ".join(watch.no_better))
        return watch


@dataclass(frozen=True)
class GridModel:
    """Locates faults by physics alone."""

    grid: str
    sensors: Path

    @property
    def name(self) -> str:
        return Path(self.grid).stem

    @cache  # noqa: B019
    def load(self) -> FaultFinder:
        from nodewake.connectors.grids.load import load_fault_finder

        return _put_to_work(load_fault_finder(self.grid, self.sensors), Path(self.grid).name)


@dataclass(frozen=True)
class LocatorModel:
    folder: Path
    device: str = "auto"

    @property
    def name(self) -> str:
        return self.folder.resolve().name

    @cache  # noqa: B019
    def load(self) -> FaultFinder:
        from nodewake.connectors.faults.folder import load_locator
        from nodewake.connectors.forecast.device import choose_device
        from nodewake.models.faults.finder import FaultFinder
        from nodewake.models.faults.learning.ranker import LearnedRanker

        stored = load_locator(self.folder)
        ranker = LearnedRanker.of(stored.weights, choose_device(self.device))
        return _put_to_work(FaultFinder(stored.grid, stored.sensors, ranker), self.name)


def _put_to_work(finder: FaultFinder, source: str) -> FaultFinder:
    # The locator's matrices are small, and BLAS threads make it more than twice as slow.
    threadpool_limits(1, user_api="blas")
    for assumption in finder.assumptions:
        log.info("%s: %s", source, assumption)
    return finder


@dataclass(frozen=True)
class Models:
    forecast: ForecastModel | None = None
    grid: GridModel | LocatorModel | None = None

    @staticmethod
    def of(model: Path | Sequence[Path] | None, grid: str | None, sensors: Path | None, device: str = "auto") -> Models:
        """Tells model folders apart by their manifests, and loads none of them."""
        if device not in ("auto", "cpu"):  # Physics alone needs no GPU, but one that is asked for must exist.
            from nodewake.connectors.forecast.device import choose_device

            choose_device(device)
        folders: dict[str, Path] = {}
        for folder in [model] if isinstance(model, Path) else model or ():
            if (kind := kind_of(folder)) in folders:
                raise InputError(
                    f"{folders[kind]} and {folder} are both {kind} models. A network takes one of each kind."
                )
            folders[kind] = folder
        forecast = ForecastModel(folders[FORECAST], device) if FORECAST in folders else None
        if LOCATOR not in folders:
            return Models(forecast, GridModel(grid, sensors) if grid and sensors else None)
        if grid:
            raise InputError(f"{folders[LOCATOR]} is a locator, with its own grid and sensors. Leave out it or {grid}.")
        return Models(forecast, LocatorModel(folders[LOCATOR], device))

    @property
    def name(self) -> str:
        """A name for their network, when nothing else gives one."""
        if self.forecast:
            return self.forecast.folder.resolve().name
        return self.grid.name if self.grid else "network"

    @property
    def id(self) -> str:
        """The forecaster's, if there is one."""
        return next(model.load().id for model in (self.forecast, self.grid) if model)

    @property
    def layout(self) -> Layout:
        """The forecaster's sensors and channels come first."""
        layouts = [model.load().layout for model in (self.forecast, self.grid) if model]
        return reduce(operator.or_, layouts)

    @property
    def norms(self) -> HealthNorms | None:
        return self.forecast.watch().health if self.forecast else None


@dataclass(frozen=True)
class Network:
    name: str
    source: Source
    models: Models
    layout: Layout
    timing: TimingSettings
    zone: str | None  # of stamps that have none

    @staticmethod
    def of(name: str, source: Source, models: Models, timing: TimingSettings, zone: str | None = None) -> Network:
        """Loads the models, so that a wrong one is reported before anything is read or written."""
        if models.forecast:
            trained_s = models.forecast.load().tick_s
            if timing.tick_s not in (None, trained_s):
                raise InputError(f"{name}: the tick is set to {timing.tick_s} s, but its model's is {trained_s} s.")
            timing = replace(timing, tick_s=trained_s)
        log.info("%s: %s.", name, timing.resolve(timing.tick_s) if timing.tick_s else "its readings will set its tick")
        return Network(name, source, models, models.layout, timing, zone)

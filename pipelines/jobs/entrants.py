"""The models of a backtest: what to call them, and what they have in common."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np

from nodewake.connectors.model_folder import FORECAST, kind_of
from nodewake.connectors.readings.records import UNNAMED_CHANNEL
from nodewake.models.arrays import Floats, Ints
from nodewake.models.backtest.findings import duration
from nodewake.models.backtest.naive import NAIVE, DailyProfile
from nodewake.models.backtest.overlap import Overlap
from nodewake.models.backtest.truth import Truth
from nodewake.models.errors import InputError
from nodewake.models.forecast.calendar import Calendar
from nodewake.pipelines.networks import ForecastModel, Models


class Entrants:
    def __init__(self, folders: Sequence[Path], device: str) -> None:
        for folder in folders:
            if (kind := kind_of(folder)) != FORECAST:
                raise InputError(f"{folder} is a {kind}. A backtest takes the models that `train forecast` writes.")
        named = {name: ForecastModel(folder, device) for name, folder in zip(_names(folders), folders, strict=True)}
        self.models = {name: Models(model) for name, model in named.items()}
        self.forecasters = {name: model.load() for name, model in named.items()}

        forecasters = list(self.forecasters.values())
        if len({each.tick_s for each in forecasters}) > 1:
            ticks = ", ".join(f"{name} has {each.tick_s} s" for name, each in self.forecasters.items())
            raise InputError(f"Models with different ticks cannot be compared: {ticks}. Backtest each alone.")
        self.tick_s, self.calendar = forecasters[0].tick_s, forecasters[0].encoder.calendar
        self.horizon = min(each.horizon for each in forecasters)
        self.overlap = Overlap.of([each.layout for each in forecasters], UNNAMED_CHANNEL)
        for kind, count in zip(("sensor", "channel"), self.overlap.shared.shape, strict=True):
            if not count:
                raise InputError(f"{' and '.join(named)} have no {kind} in common. Backtest each alone.")

    @property
    def profile(self) -> DailyProfile | None:
        """That of the first model that knows a daily pattern."""
        first = next((each for each in self.forecasters.values() if each.encoder.calendar.weekdays), None)
        if first is None:
            return None
        scaling, scaled = first.encoder.scaling, first.encoder.profile.table[..., 0].cpu().numpy()

        def usual(weekday: Ints, slot: Ints) -> Floats:
            return self.overlap.pick(scaling.centre + scaling.scale * scaled[weekday, slot], first.layout)

        return DailyProfile(first.encoder.calendar, usual)

    def notes(self) -> list[str]:
        """What the comparison leaves out of each model."""
        notes, (sensors, channels) = [], self.overlap.shared.shape
        for name, each in self.forecasters.items():
            own_sensors, own_channels = each.layout.shape
            parts = {
                f"{sensors:,} of its {own_sensors:,} sensors": sensors < own_sensors,
                f"{channels} of its {own_channels} channels": channels < own_channels,
                f"the first {duration(self.horizon * self.tick_s)} of its horizon": self.horizon < each.horizon,
            }
            if shared := [part for part, is_less in parts.items() if is_less]:
                notes.append(f"{name} is judged on what the models share: {', '.join(shared)}.")
        return notes

    def seen_in_training(self, truth: Truth) -> list[str]:
        """A warning for each model whose history does not end before the readings begin."""
        warnings = []
        for name, each in self.forecasters.items():
            until = each.trained_until
            if seen := int(np.searchsorted(truth.tick, until, side="right")):
                warnings.append(
                    f"{name} was trained on readings up to {local_time(until, self.calendar)}, and {seen:,} of these "
                    f"{len(truth.tick):,} snapshots are no later. Its errors may look smaller than they will be."
                )
        return warnings


def local_time(tick: int, calendar: Calendar) -> str:
    return f"{datetime.fromtimestamp(float(int(tick) * calendar.tick_s), ZoneInfo(calendar.timezone)):%Y-%m-%d %H:%M}"


def _names(folders: Sequence[Path]) -> list[str]:
    """The shortest that tell the models from each other and from the naive forecasts."""
    places = [folder.resolve() for folder in folders]
    if len(set(places)) < len(places):
        raise InputError(f"The model {max(places, key=places.count)} is given twice.")
    for depth in range(1, max(len(place.parts) for place in places) + 1):
        names = [str(Path(*place.parts[-depth:])) for place in places]
        if len({*names, *NAIVE}) == len(names) + len(NAIVE):
            break
    return names

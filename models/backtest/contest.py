"""Models and naive forecasts, judged on the same readings."""

import numpy as np

from nodewake.models.arrays import Floats
from nodewake.models.backtest.naive import DAILY_PROFILE, LAST_VALUE, YESTERDAY, DailyProfile, last_value, yesterday
from nodewake.models.backtest.overlap import Overlap
from nodewake.models.backtest.scorecard import Scorecard, portions
from nodewake.models.backtest.truth import Truth
from nodewake.models.forecast.forecasts import Forecasts


class Contest:
    def __init__(self, truth: Truth, overlap: Overlap, horizon: int, profile: DailyProfile | None) -> None:
        """Scores the naive forecasts at once, since they need nothing but the recording."""
        self.truth, self.overlap, self.horizon = truth, overlap, horizon
        self.models: dict[str, Scorecard] = {}
        self.naive: dict[str, Scorecard] = {}
        self.stand_in = DAILY_PROFILE if profile else LAST_VALUE  # where there is no reading from yesterday
        self.with_yesterday = 0  # how many of the judged forecasts have one
        for rows in portions(len(truth.tick), truth, horizon):
            issued = truth.tick[rows]
            values = {LAST_VALUE: last_value(truth, issued, horizon)}
            if profile:
                values[DAILY_PROFILE] = profile.forecast(issued, horizon)
            then = yesterday(truth, issued, horizon)
            values[YESTERDAY] = np.where(np.isnan(then), values[self.stand_in], then)
            self.with_yesterday += int((~np.isnan(then) & ~np.isnan(truth.outcomes(issued, horizon))).sum())
            for name, value in values.items():
                self._card(self.naive, name).add(issued, value)
        if not self.with_yesterday:
            del self.naive[YESTERDAY]

    @property
    def cards(self) -> dict[str, Scorecard]:
        return self.models | self.naive

    @property
    def judged(self) -> Floats:
        """[channel], how many forecasts each forecaster is judged on."""
        return self.naive[LAST_VALUE].overall.count

    @property
    def channels(self) -> dict[int, str]:
        """Those in which anything is judged, by their index."""
        return {index: name for index, name in enumerate(self.truth.layout.channels) if self.judged[index]}

    def add(self, model: str, forecasts: Forecasts) -> None:
        for rows in portions(len(forecasts.issued), self.truth, self.horizon):
            band = (
                self.overlap.pick(np.moveaxis(part[rows, ..., : self.horizon], -1, 1), forecasts.layout)
                for part in (forecasts.value, forecasts.low, forecasts.high)
            )
            self._card(self.models, model).add(forecasts.issued[rows], *band)

    def _card(self, cards: dict[str, Scorecard], name: str) -> Scorecard:
        if name not in cards:
            cards[name] = Scorecard(self.truth, self.horizon)
        return cards[name]

"""Forecasts at each snapshot of the sensor networks that share a model."""

from collections.abc import Sequence
from copy import deepcopy
from itertools import accumulate

import numpy as np
import torch

from nodewake.models.arrays import Floats, Ints
from nodewake.models.forecast.bias import Bias
from nodewake.models.forecast.calibration import Calibration
from nodewake.models.forecast.encoding import Encoder
from nodewake.models.forecast.ensemble import Ensemble
from nodewake.models.forecast.forecaster import Forecaster
from nodewake.models.forecast.forecasts import Forecasts
from nodewake.models.forecast.inputs import Inputs
from nodewake.models.forecast.recent import Following, remembers_days
from nodewake.models.forecast.scaling import bounded
from nodewake.models.forecast.state import ForecastState
from nodewake.models.stream.snapshots import Snapshots
from nodewake.models.stream.ticks import NEVER

ENCODED_AT_ONCE = 2**16  # forecasts; their inputs stay in the processor's cache
GPU_SENSORS = 2**16  # sensors × lanes, which keep a large GPU busy

Due = tuple[ForecastState, Snapshots]


class Worker:
    def __init__(self, forecaster: Forecaster, ensemble: Ensemble) -> None:
        self.forecaster, self.ensemble = forecaster, ensemble

    @staticmethod
    def of(forecaster: Forecaster, networks: int = 1) -> "Worker":
        """A GPU takes the networks side by side. On a CPU, idle lanes would cost as much as busy ones."""
        room = GPU_SENSORS // len(forecaster.layout.sensors) if forecaster.device.type == "cuda" else 1
        return Worker(forecaster, Ensemble(forecaster.members, lanes=max(1, min(networks, room))))

    def resume(self, state: ForecastState | None) -> ForecastState:
        """The same state, unless another model left it."""
        model = self.forecaster
        if state and state.model == model.id:
            return state
        calibration = Calibration.blank(len(model.stretch), model.layout.shape, model.horizon)
        bias = Bias.blank(model.encoder.calendar, model.layout.shape, model.horizon)
        return ForecastState(model.id, NEVER, self.ensemble.blank(), deepcopy(model.encoder.recent), calibration, bias)

    def advance(self, state: ForecastState | None, snapshots: Snapshots) -> tuple[ForecastState, Forecasts]:
        """Forecasts at each of the snapshots that follow `state`, which changes as it goes."""
        state = self.resume(state)
        return state, self.advance_together([(state, snapshots)])[0]

    @torch.inference_mode()
    def advance_together(self, due: Sequence[Due]) -> list[Forecasts]:
        """The same for as many networks as the ensemble has lanes, or fewer."""
        layout, horizon = self.forecaster.layout, self.forecaster.horizon
        bands = [np.empty((3, len(snapshots), *layout.shape, horizon), np.float32) for _, snapshots in due]
        span = max(1, ENCODED_AT_ONCE // (len(due) * horizon * len(layout.sensors) * len(layout.channels)))
        for start in range(0, max(len(snapshots) for _, snapshots in due), span):
            lanes = [lane for lane, (_, snapshots) in enumerate(due) if start < len(snapshots)]
            found = self._forecast([(due[lane][0], due[lane][1][start : start + span]) for lane in lanes])
            for lane, part in zip(lanes, found, strict=True):
                bands[lane][:, start : start + span] = part.transpose(1, 0, 3, 4, 2)
        return [
            Forecasts(layout, self.forecaster.tick_s, snapshots.tick, *own)
            for (_, snapshots), own in zip(due, bands, strict=True)
        ]

    def _forecast(self, due: Sequence[Due]) -> list[Floats]:
        inputs, lengths = self._encode(due), [len(snapshots) for _, snapshots in due]
        hidden, predicted = self.ensemble.run([state.hidden for state, _ in due], inputs, lengths)
        level, situation = (part.mT.cpu().numpy() for part in (inputs.level, inputs.situation))
        found = []
        for lane, (state, snapshots) in enumerate(due):
            state.tick, state.hidden, own = int(snapshots.tick[-1]), hidden[lane], np.s_[: len(snapshots), lane]
            found.append(self._issue(state, snapshots, level[own], situation[own], predicted[own]))
        return found

    def _encode(self, due: Sequence[Due]) -> Inputs:
        """A lane that is shorter than the others repeats its last snapshot."""
        model, encoder = self.forecaster, self.forecaster.encoder
        batches, lengths = [snapshots for _, snapshots in due], [len(snapshots) for _, snapshots in due]
        joined, ends = Snapshots.join(batches), np.array([0, *accumulate(lengths)])
        before = np.roll(joined.tick, 1)
        before[ends[:-1]] = [state.tick for state, _ in due]
        gap = np.where(joined.restart | (before == NEVER), 0, joined.tick - before)
        rows = np.minimum(ends[:-1] + np.arange(max(lengths))[:, None], ends[1:] - 1)

        noted = len(joined) if remembers_days(model.architecture, encoder.calendar) else 0
        levels = np.split(encoder.scaling.credible(encoder.scaling.level(joined.value[:noted])), ends[1:-1])
        recent = Following([state.recent for state, _ in due if state.recent], levels)
        following = Encoder(encoder.scaling, encoder.calendar, encoder.profile, recent, encoder.pace)
        return following.encode(joined, rows, gap[rows])

    def _issue(
        self, state: ForecastState, snapshots: Snapshots, level: Floats, situation: Ints, predicted: Floats
    ) -> Floats:
        """Value, low and high as [time, 3, horizon, sensor, channel], corrected and calibrated."""
        assert state.calibration
        assert state.bias
        model, held = self.forecaster, snapshots.value
        scaling, calendar, horizon = model.encoder.scaling, model.encoder.calendar, model.horizon
        latest = np.where(np.isnan(held), scaling.centre + scaling.scale * level, held)
        reading, pace = np.where(snapshots.fresh, held, np.nan), scaling.scale * model.encoder.pace.T[:, None]
        least, most = map(bounded, model.limits.around(held))
        slot = calendar.locate(snapshots.tick[:, None] + np.arange(horizon + 1))[1]
        bands = np.empty((len(snapshots), 3, *pace.shape), np.float32)
        for row, tick in enumerate(snapshots.tick.tolist()):
            change, below, above = predicted[row].transpose(0, 2, 3, 1) * scaling.scale
            value = state.bias.correct(tick, slot[row], reading[row], bounded(latest[row] + change), pace, calendar)
            state.calibration.learn(tick, reading[row], horizon)
            stretch = state.calibration.stretch(model.stretch, situation[row], horizon)
            for band, free in zip(bands[row], (value, value - stretch * below, value + stretch * above), strict=True):
                np.minimum(np.maximum(free, least[row]), most[row], out=band)
            state.calibration.expect(tick, bands[row, 1:], situation[row])
        return bands

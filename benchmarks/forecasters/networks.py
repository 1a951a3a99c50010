"""The neural peers. Each gives the change from the latest reading, as [window, ahead, sensor].

A batch has so many `windows` of every sensor, which end at the same ticks for a network that takes them `in_step`.
"""

import sys
from importlib.util import find_spec, module_from_spec
from types import SimpleNamespace

import torch
from torch import Tensor, nn

from forecasters.windows import PAST_TICKS, Batch, Windows

HARMONICS = torch.tensor([1.0, 2.0, 3.0])
WEEKS_FOR_WEEKDAYS = 3


class Gru(nn.Module):
    """One for all sensors, which knows neither the graph nor which sensor it reads."""

    windows, in_step, learning_rate, weight_decay = 2, False, 5e-3, 0.05

    def __init__(self, history: Windows, width: int = 64) -> None:
        super().__init__()
        self.gru = nn.GRU(2 + 2 * len(HARMONICS) + 1, width)
        self.head = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, history.horizon))

    def forward(self, batch: Batch) -> Tensor:
        angle = 2 * torch.pi * batch.time_of_day[..., None] * HARMONICS
        clock = torch.cat([angle.sin(), angle.cos(), batch.weekday[..., None] >= 5], dim=-1)
        readings = torch.stack([batch.level, batch.fresh], dim=-1).transpose(0, 1)  # [past, window, sensor, 2]
        _, hidden = self.gru(torch.cat([readings, clock.expand(*readings.shape[:3], -1)], dim=-1).flatten(1, 2))
        return self.head(hidden[0]).unflatten(0, readings.shape[1:3]).transpose(1, 2)


class Stid(nn.Module):
    """The network of the basicts package (Shao and others, arXiv 2208.05233): three layers, embeddings of 32."""

    windows, in_step, learning_rate, weight_decay = 16, True, 2e-3, 0.3

    def __init__(self, history: Windows) -> None:
        super().__init__()
        # A short history cannot teach each day of the week, so it tells only weekends from weekdays.
        self.by_weekday = len(history.level) >= WEEKS_FOR_WEEKDAYS * 7 * history.slots
        package = _import_stid()
        settings = package.STIDConfig(
            input_len=2 * PAST_TICKS,
            output_len=history.horizon,
            num_features=history.sensors,
            num_layers=3,
            if_time_in_day=True,
            if_day_in_week=True,
            num_time_in_day=history.slots,
        )
        self.stid = package.STID(settings)

    def forward(self, batch: Batch) -> Tensor:
        day = batch.weekday if self.by_weekday else batch.weekday >= 5
        clock = torch.stack([batch.time_of_day, (day + 0.5) / 7], dim=-1)
        return self.stid(torch.cat([batch.level, batch.fresh], dim=1), clock)


def _import_stid():
    """Without the package's launcher and its settings, which need a dozen other packages that the network does not."""
    if not (spec := find_spec("basicts")):
        raise SystemExit("STID needs: pip install --no-deps basicts==1.1.0")
    sys.modules["basicts"] = module_from_spec(spec)
    sys.modules["basicts.configs"] = SimpleNamespace(BasicTSModelConfig=object)
    from basicts.models import STID

    return STID


NETWORKS = {"gru": Gru, "stid": Stid}

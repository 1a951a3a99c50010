"""One loop that trains every neural peer, for a fixed time."""

import math
import sys
import time
from collections.abc import Sequence
from copy import deepcopy

import pandas as pd
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from forecasters.networks import NETWORKS
from forecasters.scoring import Band
from forecasters.windows import Batch, Windows

HELD_OUT, WARM_UP, AVERAGING = 0.1, 0.02, 0.995
MAX_CHECKS, CHECKING_SHARE = 100, 0.05


def trained_peer(
    name: str, history: pd.DataFrame, live: pd.DataFrame, aheads: Sequence[int], minutes: float, seed: int
) -> dict[int, Band]:
    torch.manual_seed(seed)
    past, future = (Windows(readings[history.columns], history, max(aheads)) for readings in (history, live))
    network = _train(NETWORKS[name](past), past, 60 * minutes)
    level, _ = _forecast(network, future, torch.arange(len(live)))
    value = (future.centre + future.scale * level).numpy()[..., history.columns.get_indexer(live.columns)]
    return {ahead: Band(value[:, ahead - 1]) for ahead in aheads}


def _train(network: nn.Module, history: Windows, budget_s: float) -> nn.Module:
    """Returns the weights, or their running average, that did best on the last tenth of the history."""
    split = round((1 - HELD_OUT) * len(history.whole))
    rows, held_out = history.whole[: split - history.horizon], history.whole[split:]
    shape = network.windows, 1 if network.in_step else history.sensors

    def descend(half: bool) -> None:
        batch = history.batch(rows[torch.randint(len(rows), shape)])
        network.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=half):
            level = _level(network, batch)
        _error(level, batch.outcome).backward()

    def cost_s(half: bool) -> float:
        start_s = time.process_time()
        descend(half)
        return time.process_time() - start_s

    half = min((False, True), key=lambda half: min(cost_s(half) for _ in range(5)))
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=network.weight_decay, fused=True)
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(AVERAGING))
    best, least, best_at, steps = network, math.inf, 0.0, 0
    start_s, spent, due = time.monotonic(), 0.0, 1 / MAX_CHECKS
    while spent < 1:
        optimiser.param_groups[0]["lr"] = network.learning_rate * min(spent / WARM_UP, 1 - spent)
        descend(half)
        nn.utils.clip_grad_norm_(network.parameters(), 5)
        optimiser.step()
        average.update_parameters(network)
        steps, spent = steps + 1, (time.monotonic() - start_s) / budget_s
        if spent >= min(due, 1):
            for candidate in (network, average.module):
                if (error := float(_error(*_forecast(candidate, history, held_out)))) < least:
                    best, least, best_at = deepcopy(candidate), error, spent
            checking = (time.monotonic() - start_s) / budget_s - spent
            due = spent + max(1 / MAX_CHECKS, checking / CHECKING_SHARE)
    done = f"{steps * network.windows / len(rows):.1f} epochs in {'bfloat16' if half else 'float32'}"
    print(
        f"{type(network).__name__}: {done}; held-out error {least * history.scale:.3f} at {best_at:.0%}",
        file=sys.stderr,
    )
    return best


def _level(network: nn.Module, batch: Batch) -> Tensor:
    return batch.level[:, -1:] + network(batch).float()


def _error(level: Tensor, outcome: Tensor) -> Tensor:
    """Mean absolute, over the readings that there are."""
    known = ~outcome.isnan()
    return ((level - outcome.nan_to_num()).abs() * known).sum() / known.sum().clamp(min=1)


@torch.no_grad()
def _forecast(network: nn.Module, windows: Windows, rows: Tensor) -> tuple[Tensor, Tensor]:
    """The levels and the outcomes, each [row, ahead, sensor]."""
    batches = (windows.batch(some[:, None]) for some in rows.split(8))
    levels, outcomes = zip(*((_level(network, batch), batch.outcome) for batch in batches), strict=True)
    return torch.cat(levels), torch.cat(outcomes)

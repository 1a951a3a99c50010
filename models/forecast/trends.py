"""How far each reading is from its own recent averages: a memory that the network need not learn."""

import torch
from torch import Tensor

RATES = (1.0, 0.6, 0.3, 0.1)  # per snapshot; the first makes its average the previous reading


def averages_width(series: int) -> int:
    return (series + 1) * len(RATES)


def follow_trends(averages: Tensor, series: Tensor, gap: Tensor, rates: Tensor) -> tuple[Tensor, Tensor]:
    """The next `averages`, and the trends [time, lane, series, rate, sensor] of [time, lane, series, sensor].

    `averages` is [averages_width, lane, sensor], and zero at a restart. The average of a constant 1 is kept beside
    the others, so that a young average counts for as little as it has seen.
    """
    padded = torch.nn.functional.pad(series, (0, 0, 0, 1), value=1.0)[..., None, :]
    averages = torch.unflatten(averages.transpose(0, 1), 1, (-1, len(RATES)))
    trends = []
    for now, carried in zip(padded.unbind(), (gap > 0)[..., None, None, None].unbind(), strict=True):
        averages = averages * carried
        trends.append(now[:, :-1] * averages[:, -1:] - averages[:, :-1])
        averages = averages.lerp(now, rates[:, None])
    return averages.flatten(1, 2).transpose(0, 1), torch.stack(trends)

"""How far each reading is from its own recent averages: a memory that the network need not learn."""

import torch
from torch import Tensor

from nodewake.models.arrays import Ints

RATES = (1.0, 0.6, 0.3, 0.1)  # per snapshot; the first makes its average the previous reading


def averages_width(series: int) -> int:
    return (series + 1) * len(RATES)


def follow_trends(averages: Tensor, series: Tensor, gap: Ints) -> tuple[Tensor, Tensor]:
    """The next `averages`, and the trends [sensor, time, lane, series, rate] of [sensor, time, lane, series].

    `averages` is [sensor, lane, averages_width], and zero at a restart. The average of a constant 1 is kept beside
    the others, so that a young average counts for as little as it has seen.
    """
    rates = series.new_tensor(RATES)
    carried = torch.as_tensor(gap > 0).to(series)[..., None, None]
    padded = torch.nn.functional.pad(series, (0, 1), value=1.0)[..., None]
    averages = torch.unflatten(averages, 2, (-1, len(RATES)))
    trends = []
    for now, carry in zip(padded.unbind(1), carried, strict=True):
        averages = averages * carry
        trends.append(now[:, :, :-1] * averages[:, :, -1:] - averages[:, :, :-1])
        averages = averages.lerp(now, rates)
    return averages.flatten(2), torch.stack(trends, 1)

"""How far each reading is from its own recent averages: a memory that the network need not learn."""

import torch
from torch import Tensor

from nodewake.models.arrays import Ints

RATES = (1.0, 0.4, 0.1)  # per snapshot; the first makes its average the previous reading
GAIN = 2.0


def averages_width(channels: int) -> int:
    return (channels + 1) * len(RATES)


def follow_trends(averages: Tensor, level: Tensor, gap: Ints) -> tuple[Tensor, Tensor]:
    """The next `averages`, and the trends [time, sensor, lane, channel × rate] of `level`.

    `averages` is [sensor, lane, averages_width], and zero at a restart. The average of a constant 1 is kept beside
    the channels', so that a young average counts for as little as it has seen.
    """
    rates = level.new_tensor(RATES)
    carried = torch.as_tensor(gap > 0).to(level)[..., None, None]
    padded = torch.nn.functional.pad(level, (0, 1), value=1.0)[..., None]
    averages = averages.reshape(*padded.shape[1:-1], len(RATES))
    trends = []
    for now, carry in zip(padded, carried, strict=True):
        averages = averages * carry
        trends.append(now[:, :, :-1] * averages[:, :, -1:] - averages[:, :, :-1])
        averages = averages.lerp(now, rates)
    return averages.flatten(2), GAIN * torch.stack(trends).flatten(3)

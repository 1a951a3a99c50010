"""What half precision costs in accuracy: one model over one recording, in bfloat16 and in float32."""

from pathlib import Path

import numpy as np
import torch
from harness import parser, print_table

from nodewake.connectors.files.recording import open_recording
from nodewake.connectors.forecast.device import choose_device
from nodewake.connectors.forecast.folder import load_watch
from nodewake.connectors.readings.records import wide_channel
from nodewake.models.forecast.ensemble import Ensemble
from nodewake.models.forecast.worker import Worker
from nodewake.models.stream.snapshots import Snapshots
from nodewake.pipelines.jobs.recorded import snapshots_of

MAX_LOSS = 0.005


def main() -> None:
    options = parser(__doc__, data=False)
    options.add_argument("--model", type=Path, required=True)
    options.add_argument("--readings", type=Path, required=True, help="with no tick skipped")
    options.add_argument("--device", default="auto")
    arguments = options.parse_args()
    model = load_watch(arguments.model, choose_device(arguments.device)).forecaster
    with open_recording([arguments.readings], wide_channel(model.layout.channels), None) as recording:
        snapshots = Snapshots.join(list(snapshots_of(recording, model.layout, model.tick_s)))
    if (np.diff(snapshots.tick) > 1).any():
        options.error("The readings skip ticks.")
    came = np.where(snapshots.fresh, snapshots.value, np.nan)[1:]
    truth = np.lib.stride_tricks.sliding_window_view(came, model.horizon, axis=0)

    errors = {}
    for precision in (torch.float32, torch.bfloat16):
        forecasts = Worker(model, Ensemble(model.members, precision=precision)).advance(None, snapshots)[1]
        errors[precision] = np.nanmean(np.abs(forecasts.value[: len(truth)] - truth), dtype=float)
    loss = errors[torch.bfloat16] / errors[torch.float32] - 1
    print_table([{f"MAE, {name}": f"{error:.4f}" for name, error in errors.items()} | {"change": f"{loss:+.3%}"}])
    if not loss < MAX_LOSS:
        raise SystemExit("Half precision costs this model too much.")


if __name__ == "__main__":
    main()

"""The forecaster's step and a training epoch, beside the stock model's. It needs only PyTorch, PyG and torchdiffeq."""

import statistics
import time
from collections.abc import Callable
from copy import deepcopy

import numpy as np
import torch
from harness import parser, print_table

from nodewake.models.forecast.capture import captured
from nodewake.models.forecast.descent import Descent
from nodewake.models.forecast.ensemble import Ensemble
from nodewake.models.forecast.roads import TICKS_PER_DAY
from nodewake.models.forecast.training import WINDOW, lanes_for
from nodewake.models.forecast.validation import error_ratio, score
from speed.simulated import simulate
from speed.stock import StockDescent, StockEnsemble

STEPS = {"cpu": [(228, 1), (8600, 1)], "cuda": [(228, 1), (228, 256)]}  # sensors and networks
LONGEST_GAP_TICKS = 4
ROUNDS = 5
MAX_DIFFERENCE = 0.03  # of the mean prediction; the solvers and the precisions differ


def side_by_side(calls: list[Callable[[], object]], device: str, round_s: float) -> list[float]:
    """The median seconds that each takes. They take turns, so that a noisy spell costs them alike."""

    def mean_s(call: Callable[[], object], repeats: int) -> float:
        start_s = time.perf_counter()
        for _ in range(repeats):
            call()
        torch.get_device_module(device).synchronize()
        return (time.perf_counter() - start_s) / repeats

    repeats = [max(1, int(round_s / min(mean_s(call, 1), mean_s(call, 2)))) for call in calls]
    rounds = [list(map(mean_s, calls, repeats)) for _ in range(ROUNDS)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def duration(seconds: float) -> str:
    return f"{1e3 * seconds:.3g} ms" if seconds < 0.999 else f"{seconds:.3g} s"


def compared(what: str, ours_s: float, stock_s: float, check: str) -> dict[str, object]:
    times = {"Nodewake": duration(ours_s), "stock": duration(stock_s)}
    return {"": what, **times, "ratio": f"{stock_s / ours_s:.1f}×", "check": check}


def step(sensors: int, networks: int, device: str, round_s: float, compiled: bool = False) -> dict[str, object]:
    """From the inputs on the device to the next memory and the mean prediction of four members."""
    case = simulate(sensors, TICKS_PER_DAY // 8, device)
    forecaster, lane = case.forecaster(), np.arange(networks)[None]
    with torch.inference_mode():
        ours, stock = Ensemble(forecaster.members, networks), StockEnsemble(forecaster.members, networks)
        if compiled:
            ours.step = captured(torch.compile(ours._step, fullgraph=True, dynamic=False), ours.device)
        memory = ours.network.blank(networks, ours.members)
        for row in range(4):
            inputs = forecaster.encoder.encode(case.live, (lane + row) % len(case.live), 1 + lane % LONGEST_GAP_TICKS)
            memory, _ = ours.step(memory, inputs)
        calls = [lambda ensemble=ensemble: ensemble.step(memory, inputs)[1] for ensemble in (ours, stock)]
        found, expected = (call() for call in calls)
        difference = float(
            ((found - expected).abs().mean((0, 1, 3, 4, 5)) / expected.abs().mean((0, 1, 3, 4, 5))).max()
        )
        if not difference < MAX_DIFFERENCE:
            raise SystemExit(f"The predictions differ from the stock model's by {difference:.1%}.")
        what = f"step, {sensors:,} sensors" + (f", {networks} networks" if networks > 1 else "")
        return compared(what, *side_by_side(calls, device, round_s), f"predictions differ by {difference:.2%}")


def epoch(sensors: int, days: float, device: str) -> dict[str, object]:
    """One member, from the same weights over the same windows, with the same loss and optimisers."""
    case = simulate(sensors, 1, device, history_ticks=round(days * TICKS_PER_DAY))
    lessons, lanes, network = case.lessons, lanes_for(sensors), case.network(seed=0)
    steps, seconds, errors = lessons.split // (WINDOW * lanes), [], []
    for kind in (Descent, StockDescent):
        descent = kind(deepcopy(network), lessons.past, WINDOW, lanes, 0)
        for _ in range(ROUNDS):
            descent.step(done=0)
        start_s = time.perf_counter()
        for done in np.arange(steps) / steps:
            descent.step(done)
        torch.get_device_module(device).synchronize()
        seconds.append(time.perf_counter() - start_s)
        errors.append(error_ratio(list(score(descent.average, lessons.held_out, lessons.split, WINDOW, 1))))
    if not abs(errors[0] / errors[1] - 1) < MAX_DIFFERENCE:
        raise SystemExit(f"The held-out errors differ: {errors}.")
    check = f"error {errors[0]:.3f} and {errors[1]:.3f} of the last value's"
    return compared(f"training epoch, {sensors:,} sensors, {days:g} days", *seconds, check)


def main() -> None:
    options = parser(__doc__, data=False)
    options.add_argument("--device", choices=STEPS, action="append", help="by default, all that there are")
    options.add_argument("--threads", type=int, default=1, help="of the CPU, for both sides")
    options.add_argument("--compile", action="store_true", help="what torch.compile would add; it needs a C++ compiler")
    arguments = options.parse_args()
    if "cuda" in (arguments.device or ()) and not torch.cuda.is_available():
        options.error("PyTorch finds no GPU.")
    torch.set_num_threads(arguments.threads)
    for device in arguments.device or ["cpu", "cuda"][: 1 + torch.cuda.is_available()]:
        print(f"\n{torch.cuda.get_device_name() if device == 'cuda' else f'CPU, threads: {arguments.threads}'}\n")
        print_table([*(step(*size, device, 1, arguments.compile) for size in STEPS[device]), epoch(228, 14, device)])


if __name__ == "__main__":
    main()

"""Forecasts New York's load in November from September and October, beside LightGBM and the last value."""

from functools import partial

from forecasters import naive, ours
from forecasters.readings import read_nyiso
from forecasters.runs import Figures, Run, add_options, mean_of, run_all
from forecasters.scoring import score_all
from harness import parser, print_table

MODELS = ("last-value", "lightgbm", "nodewake")
LAST_TRAINING_DAY, FIRST_LIVE_DAY = "2019-10-31", "2019-11-01"
COLUMNS = {
    "MAE, MW": ("mae", "{:.2f}"),
    "RMSE, MW": ("rmse", "{:.2f}"),
    "MAPE, %": ("mape", "{:.2f}"),
    "within 90% interval, %": ("covered", "{:.1f}"),
}


def measure(horizon: int, run: Run) -> Figures:
    load_mw = read_nyiso(run.data / "load" / "nyiso")
    history, live = load_mw[:LAST_TRAINING_DAY], load_mw[FIRST_LIVE_DAY:]
    if run.model == "last-value":
        return score_all(live, naive.last_value(live, [horizon]))
    if run.model == "lightgbm":
        from forecasters.boosting import boosted

        return score_all(live, {horizon: boosted(history, live, horizon, run.seed)})
    model = ours.train(history, run.folder, run.minutes, run.seed, "--horizon", horizon)
    return score_all(live, ours.replay(model, live, run.folder / "replay", [horizon]))


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--horizon", type=int, default=12, help="in ticks of 5 minutes; 288 is a day")
    add_options(options, MODELS)
    arguments = options.parse_args()
    results = run_all(partial(measure, arguments.horizon), [f"nyiso-{arguments.horizon}"], arguments)
    print_table(
        [
            {"model": model} | {title: mean_of(seeds, *column) for title, column in COLUMNS.items()}
            for (_, model), seeds in results.items()
        ]
    )


if __name__ == "__main__":
    main()

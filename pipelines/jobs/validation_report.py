"""What `train forecast` says at the end."""

import numpy as np
from rich import box
from rich.console import Group
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from nodewake.models.backtest.findings import duration
from nodewake.models.forecast.forecaster import Forecaster
from nodewake.models.forecast.validation import Validation
from nodewake.pipelines.report import counted, printable

SHOWN_SHARES = (0, 0.25, 0.5, 1)  # of the horizon


def validation_report(validation: Validation, forecaster: Forecaster) -> Group:
    title = f"Mean absolute error on {validation.snapshots:,} held-out snapshots"
    table = Table("channel", title=title, title_justify="left", box=box.SIMPLE_HEAD)
    for heading in ("ahead", "model", "last value", "gain", "within 90% interval"):
        table.add_column(heading, justify="right")
    shown = {int(np.abs(validation.ahead - share * forecaster.horizon).argmin()) for share in SHOWN_SHARES}
    for index, channel in enumerate(validation.channels):
        for knot in sorted(shown):
            error, naive, covered = (
                figures[index, knot] for figures in (validation.mae, validation.last_value_mae, validation.coverage)
            )
            span, gain = (
                duration(int(validation.ahead[knot]) * forecaster.tick_s),
                f"{1 - error / naive:.0%}" if naive > 0 else "",
            )
            table.add_row(Text(printable(channel)), span, f"{error:#.4g}", f"{naive:#.4g}", gain, f"{covered:.0%}")
    if validation.no_better:
        warning = (
            f"This model is NO BETTER THAN THE LAST VALUE for {printable(', '.join(validation.no_better))}. "
            "Give it more --minutes or a longer history, or the readings may have no pattern to learn."
        )
        return Group(table, Panel(Text(warning), title="Warning", style="bold red"))
    return Group(table, Text(f"The model is the mean of {counted(len(forecaster.members), 'network')}."))

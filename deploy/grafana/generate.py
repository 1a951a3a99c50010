"""Prints the Grafana dashboard. `make grafana` saves it as nodewake.json."""

from itertools import count
from typing import Any, get_args

from grafana_foundation_sdk.builders.dashboard import Dashboard, DatasourceVariable, QueryVariable, Row
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.common import VisibilityMode
from grafana_foundation_sdk.models.dashboard import DashboardCursorSync, VariableOption, VariableRefresh, VariableSort
from panels import BLUE, DATASOURCE, GREY, ORANGE, PALETTE, PURPLE, chart, tile

from nodewake.connectors.stopwatch import Stage

CHOSEN = 'network=~"$network"'
KINDS = {"fault": ORANGE, "incident": PURPLE, "job": GREY, "sensor": BLUE}
STAGES = dict(zip(get_args(Stage), PALETTE, strict=True))
ALLOWED_AGE = "3 * nodewake_tick_seconds + nodewake_lateness_seconds + 60"  # as in the alerting rules


def gauge(name: str, by: str = "network", *matchers: str) -> str:
    """A job and a dashboard that runs apart from it may export the same series, which must not count twice."""
    return f"max by ({by}) (nodewake_{name}{{{', '.join([CHOSEN, *matchers])}}})"


def rate(name: str, by: str = "network", matcher: str = CHOSEN) -> str:
    return f"sum by ({by}) (rate(nodewake_{name}{{{matcher}}}[$__rate_interval]))"


def percentile(rank: int, histogram: str, by: str) -> str:
    return f"histogram_quantile({rank / 100}, {rate(f'{histogram}_bucket', f'{by}, le', '')})"


def error(forecast: str) -> str:
    return gauge("forecast_mean_absolute_error", "network, channel, horizon", f'forecast="{forecast}"')


NOW = [
    tile(
        "Jobs not ready",
        "Those that are down or starting, lack their broker, or reject most readings.",
        'sum(1 - (nodewake_ready or up{job=~"nodewake.*"}))',
    ),
    tile(
        "Stale networks",
        "Those whose last snapshot is older than their tick allows, or that have never had one.",
        f"sum(nodewake_watermark_age_seconds{{{CHOSEN}}} > bool ({ALLOWED_AGE})"
        f" or nodewake_snapshots_total{{{CHOSEN}}} >= bool 0)",
    ),
    tile(
        "Open alerts", "Faults, incidents, sensors and the job itself.", f"sum({gauge('open_alerts', 'network, kind')})"
    ),
    tile(
        "Unacknowledged",
        "Open alerts that nobody has taken up.",
        f"sum({gauge('unacknowledged_alerts', 'network, kind')})",
    ),
    tile("Oldest unsent alert", "For any receiver.", "max(nodewake_outbox_age_seconds)", "s", alarm_from=300),
    tile(
        "Checkpoint age", "Up to a minute in an idle job.", "max(nodewake_checkpoint_age_seconds)", "s", alarm_from=600
    ),
]
READINGS = [
    chart(
        "Age of the data",
        "From the event time of each network's last snapshot to now.",
        "s",
        {"{{network}}": gauge("watermark_age_seconds")},
    ),
    chart("Readings", "Late and repeated ones included.", "cps", {"{{network}}": rate("readings_total")}),
    chart(
        "Rejects",
        "By cause. Those that belong to no network show when all networks are chosen.",
        "cps",
        {"{{code}}": rate("rejects_total", "code")},
        {"late": ORANGE, "unknown": PURPLE},
    ),
    chart(
        "Consumer lag",
        "Messages written and not yet read, for every topic.",
        "short",
        {"{{source}}": "max by (source) (nodewake_consumer_lag_messages)"},
    ),
    chart("Snapshots", "Ticks closed with new readings.", "cps", {"{{network}}": rate("snapshots_total")}),
    chart(
        "Troubled sensors",
        "Sensors that are silent, stuck or drifting. A whole feed that is quiet counts apart.",
        "short",
        {"{{network}}": gauge("troubled_sensors"), "quiet feeds": f"sum({gauge('feed_quiet')})"},
        {"quiet feeds": ORANGE},
    ).decimals(0),
]
ALERTS = [
    chart(
        "Open alerts",
        "By kind.",
        "short",
        {"{{kind}}": f"sum by (kind) ({gauge('open_alerts', 'network, kind')})"},
        KINDS,
    ).decimals(0),
    chart(
        "Alerts raised in the past hour",
        "Without their revisions.",
        "short",
        {"{{kind}}": f"round(sum by (kind) (increase(nodewake_alerts_total{{{CHOSEN}}}[1h])))"},
        KINDS,
    ).decimals(0),
    chart(
        "Alert latency, 90th percentile",
        "From reading the batch that decides an alert to handing the alert to its sinks, for all networks.",
        "s",
        {"{{kind}}": percentile(90, "alert_latency_seconds", "kind")},
        KINDS,
    ).show_points(VisibilityMode.ALWAYS),
    chart(
        "Waiting in the outbox",
        "Messages that a receiver has yet to take.",
        "short",
        {"{{receiver}}": "sum by (receiver) (nodewake_outbox_messages)"},
    ).decimals(0),
    chart(
        "Longest wait in the outbox",
        "The age of the oldest message for each receiver.",
        "dtdurations",
        {"{{receiver}}": "max by (receiver) (nodewake_outbox_age_seconds)"},
    ),
    chart(
        "Failed deliveries",
        "Each is tried again.",
        "cps",
        {"{{receiver}}": rate("outbox_failures_total", "receiver", "")},
    ),
]
FORECASTS = [
    chart(
        "Error as a share of the last value's",
        "Under 100%, the model is better than repeating the last value.",
        "percentunit",
        {"{{network}} {{channel}} +{{horizon}}": f"{error('model')} / ({error('last_value')} > 0)"},
    ),
    chart(
        "Mean absolute error",
        "In the channel's unit, at the first and the last horizon, which are in ticks.",
        "short",
        {
            "model: {{network}} {{channel}} +{{horizon}}": error("model"),
            "last value: {{network}} {{channel}} +{{horizon}}": error("last_value"),
        },
        {"last value": GREY},
    ),
    chart("Ticks forecast", "Each for all sensors and horizons.", "cps", {"{{network}}": rate("forecasts_total")}),
]
ENGINE = [
    chart(
        "Time spent in each stage",
        "In the job that spends most. A job has one thread for all stages, so together they must stay under 100%.",
        "percentunit",
        {"{{stage}}": "max by (stage) (rate(nodewake_step_duration_seconds_sum[$__rate_interval]))"},
        STAGES,
    ),
    chart(
        "Step latency, 99th percentile",
        "A stage's work on one batch.",
        "s",
        {"{{stage}}": percentile(99, "step_duration_seconds", "stage")},
        STAGES,
    ),
    chart(
        "Memory",
        "Resident, of each process.",
        "bytes",
        {"{{instance}}": 'process_resident_memory_bytes{job=~"nodewake.*"}'},
    ),
]
ROWS: dict[str, list[Any]] = {
    "Now": NOW,
    "Readings": READINGS,
    "Alerts": ALERTS,
    "Forecasts": FORECASTS,
    "Engine, for all networks": ENGINE,
}


def build() -> Dashboard:
    network = (
        QueryVariable("network")
        .label("Network")
        .datasource(DATASOURCE)
        .query("label_values(nodewake_readings_total, network)")
        .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(VariableSort.NATURAL_ASC)
        .multi(True)
        .include_all(True)
        .all_value(".*")
        .current(VariableOption(True, "All", "$__all"))
    )
    dashboard = (
        Dashboard("Nodewake")
        .uid("nodewake")
        .tags(["nodewake"])
        .time("now-3h", "now")
        .refresh("30s")
        .tooltip(DashboardCursorSync.CROSSHAIR)
        .with_variable(DatasourceVariable("datasource").label("Data source").type("prometheus"))
        .with_variable(network)
    )
    ids = count(1)
    for title, panels in ROWS.items():
        dashboard.with_row(Row(title).id(next(ids)))
        for panel in panels:
            dashboard.with_panel(panel.id(next(ids)))
    return dashboard


if __name__ == "__main__":
    print(JSONEncoder(indent=2, sort_keys=True).encode(build().build()))

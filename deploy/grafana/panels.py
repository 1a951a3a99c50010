"""The two kinds of panel, and how they look."""

from collections.abc import Mapping
from string import ascii_uppercase

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as model

DATASOURCE = model.DataSourceRef("prometheus", "${datasource}")
# Okabe and Ito's palette, which people who confuse red and green can tell apart. Grey stands in for its black.
PALETTE = "#0072B2", "#E69F00", "#56B4E9", "#CC79A7", "#009E73", "#D55E00", "#F0E442", "#999999"
BLUE, ORANGE, SKY, PURPLE, *_, GREY = PALETTE


def tile(title: str, description: str, query: str, unit: str = "none", alarm_from: float = 1) -> stat.Panel:
    """A number as of now: blue while all is well, orange when not, and grey when unknown."""
    steps = [model.Threshold(None, BLUE), model.Threshold(alarm_from, ORANGE)]
    unknown = model.DashboardSpecialValueMapOptions(
        model.SpecialValueMatch.NULL_AND_NAN, model.ValueMappingResult("Unknown", GREY)
    )
    return (
        stat.Panel()
        .title(title)
        .description(description)
        .datasource(DATASOURCE)
        .with_target(prometheus.Dataquery().ref_id("A").expr(query).instant())
        .unit(unit)
        .decimals(0)
        .thresholds(dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(steps))
        .mappings([model.SpecialValueMap(unknown)])
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .color_mode(options.BigValueColorMode.BACKGROUND_SOLID)
        .graph_mode(options.BigValueGraphMode.NONE)
        .span(4)
        .height(4)
    )


def chart(
    title: str, description: str, unit: str, queries: Mapping[str, str], colours: Mapping[str, str] | None = None
) -> timeseries.Panel:
    """`queries` are by legend, and `colours` by how a legend begins. The other series get shades of blue."""
    legend = common.VizLegendOptions().show_legend(True).placement(options.LegendPlacement.BOTTOM)
    tooltip = common.VizTooltipOptions().mode(options.TooltipDisplayMode.MULTI).sort(options.SortOrder.DESCENDING)
    panel = (
        timeseries.Panel()
        .title(title)
        .description(description)
        .datasource(DATASOURCE)
        .unit(unit)
        .line_width(2)
        .color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.SHADES).fixed_color(BLUE))
        .legend(legend.display_mode(options.LegendDisplayMode.LIST))
        .tooltip(tooltip)
        .span(8)
        .height(8)
    )
    for letter, (name, query) in zip(ascii_uppercase, queries.items(), strict=False):
        panel.with_target(prometheus.Dataquery().ref_id(letter).expr(query).legend_format(name).range())
    for name, colour in (colours or {}).items():
        fixed = model.FieldColor(model.FieldColorModeId.FIXED, colour)
        panel.override_by_regexp(f"/^{name}.*/", [model.DynamicConfigValue("color", fixed)])
    if unit == "s":  # One panel may hold milliseconds and hours.
        return panel.scale_distribution(common.ScaleDistributionConfig().type(options.ScaleDistribution.LOG).log(10))
    return panel.min(0)

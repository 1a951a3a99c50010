"""From a network's models to what the dashboard shows of it."""

from functools import cache
from pathlib import Path

import numpy as np

from nodewake.connectors.dashboard.subject import Feeder, Outlook, Subject
from nodewake.connectors.files.coordinates import read_coordinates
from nodewake.connectors.grids.coordinates import with_coordinates
from nodewake.models.drawing.grids import draw_grid
from nodewake.models.drawing.roads import draw_roads
from nodewake.pipelines.networks import Models, Network


def subject_of(network: Network, coordinates: Path | None = None, zone: str | None = None) -> Subject:
    models = network.models
    zone = zone or network.zone or (models.forecast.load().timezone if models.forecast else "UTC")
    return Subject(network.name, zone, network.layout, network.timing.lateness_s or 0, *_drawn(models, coordinates))


@cache  # Networks may share their models.
def _drawn(models: Models, coordinates: Path | None) -> tuple[Outlook | None, Feeder | None]:
    forecaster, finder = models.forecast and models.forecast.load(), models.grid and models.grid.load()
    outlook, feeder = None, None
    names = [*(finder.grid.buses if finder else ()), *(forecaster.layout.sensors if forecaster else ())]
    points = read_coordinates(coordinates, names, of_grid=bool(finder)) if coordinates else {}

    def points_of(places: tuple[str, ...]) -> dict[str, tuple[float, float]] | None:
        return {place: points[place] for place in places if place in points} or None

    if finder:
        buses = points_of(finder.grid.buses)
        drawing = draw_grid(with_coordinates(finder.grid, buses) if buses else finder.grid, finder.sensors)
        feeder = Feeder(drawing, finder.probes.normal_v())
    if forecaster:
        layout, scaling, limits = forecaster.layout, forecaster.encoder.scaling, forecaster.limits
        # Nearly every sensor's bad days at one end, and its ordinary ones at the other.
        least = np.maximum(np.quantile(scaling.centre - 3 * scaling.scale, 0.02, axis=0), limits.least)
        most = np.minimum(np.quantile(scaling.centre + 0.5 * scaling.scale, 0.98, axis=0), limits.most)
        usual = tuple(zip(least.tolist(), most.tolist(), strict=True))
        drawing = draw_roads(layout.sensors, forecaster.graphs, points_of(layout.sensors))
        outlook = Outlook(layout, forecaster.tick_s, forecaster.horizon, usual, drawing)
    return outlook, feeder

"""A network as the dashboard draws it. Plain values only: it goes to the browser, and into a replay, as JSON."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Link:
    start: int  # a place; of a line, the bus that an alert's `distance_m` runs from
    end: int
    name: str | None = None  # a grid branch's, as alerts give `line`
    length_m: float = 0.0
    kind: str = "line"  # line, switch, transformer, regulator, or road
    switch: str | None = None  # the name under which it reports `closed`
    open: bool = False  # in the grid model
    minor: bool = False  # a single- or two-phase lateral or a low-voltage service


@dataclass(frozen=True)
class Drawing:
    places: tuple[str, ...]  # a grid's buses under the names that alerts use, or a road network's sensors
    x: tuple[float, ...]  # [place], east, within [0, 1]
    y: tuple[float, ...]  # [place], north, on the same scale
    links: tuple[Link, ...]
    sensors: dict[str, int]  # a grid's, with their places
    supplies: tuple[int, ...]  # the places of a grid's sources
    surveyed: bool  # from the user's coordinates, not laid out

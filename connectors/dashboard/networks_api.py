"""The API's routes about networks: their state, their drawings, and their sensors' values."""

from dataclasses import asdict
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query, Response

from nodewake.connectors.dashboard.board import Pane
from nodewake.connectors.dashboard.recorded import RecordedBoard
from nodewake.connectors.dashboard.replies import TheMoment, TheNetwork, TheRoom, missing, reply
from nodewake.connectors.dashboard.room import Json
from nodewake.connectors.dashboard.subject import Outlook, Replayed, Subject
from nodewake.connectors.outputs.samples import SAMPLE_EVERY_S
from nodewake.connectors.readings.times import format_time
from nodewake.models.errors import InputError
from nodewake.models.stream.snapshots import SWITCH_CHANNEL
from nodewake.models.stream.ticks import NEVER, time_of

router = APIRouter()
Ahead = Annotated[int, Query(ge=1)]  # in ticks


@router.get("/overview")
def overview(room: TheRoom, at_us: TheMoment) -> Response:
    board, version = room.board, room.desk.history.version  # before what it is the version of
    standing = room.standing(at_us)
    networks = [_state(board.pane(name, at_us, brief=True)) | own for name, own in standing["networks"].items()]
    return reply(
        {
            "run": room.run,
            "version": version,
            "networks": networks,
            "lead": standing["lead"],
            "problems": room.problems(),
            "notices": room.notices,
            "receivers": room.desk.receivers(),
            "replay": _span(board.replayed) if isinstance(board, RecordedBoard) else None,
        }
    )


@router.get("/network")
def network(subject: TheNetwork) -> Response:
    """What never changes."""
    outlook, forecast = subject.outlook, None
    if outlook:
        forecast = {"channels": outlook.layout.channels, "usual": outlook.usual, "drawing": outlook.drawing}
        forecast |= {"horizon": outlook.horizon, "tick_s": float(outlook.tick_s)}
    return reply({"name": subject.name, "grid": subject.feeder and subject.feeder.drawing, "forecast": forecast})


@router.get("/marks")
def marks(room: TheRoom, subject: TheNetwork, at_us: TheMoment) -> Response:
    return reply(room.marks(subject.name, at_us))


@router.get("/grid")
def grid(room: TheRoom, subject: TheNetwork, at_us: TheMoment) -> Response:
    """Voltages as shares of the grid model's, and the switches that have reported."""
    if not subject.feeder:
        raise InputError(f"{subject.name} has no grid model.")
    latest, layout = room.board.pane(subject.name, at_us, brief=True).latest, subject.layout
    values = latest.value[-1] if latest else np.full(layout.shape, np.nan)

    def share(sensor: str, channel: str, volts: float) -> float:
        return round(float(values[layout.sensor_index[sensor], layout.channels.index(channel)]) / volts, 4)

    voltages = {
        sensor: {channel.removesuffix("_mag"): share(sensor, channel, volts) for channel, volts in normal.items()}
        for sensor, normal in subject.feeder.normal_v.items()
    }
    closed = {}
    if SWITCH_CHANNEL in layout.channels:
        state = values[:, layout.channels.index(SWITCH_CHANNEL)]
        closed = {layout.sensors[row]: bool(state[row]) for row in np.flatnonzero(np.isin(state, (0, 1)))}
    return reply({"voltages": voltages, "closed": closed})


@router.get("/map")
def sensor_map(
    room: TheRoom,
    subject: TheNetwork,
    at_us: TheMoment,
    channel: str | None = None,
    ahead: Annotated[int, Query(ge=0)] = 0,
) -> Response:
    """Every sensor's latest reading, or its forecast."""
    outlook, column = _outlook(subject, channel, ahead)
    pane = room.board.pane(subject.name, at_us, brief=True)
    assert pane.track
    with pane.lock:
        values = pane.track.latest[0, :, column, ahead - 1].copy() if ahead else pane.track.now(column)
        ticks = pane.track.issued.max(keepdims=True)[0] if ahead else pane.track.ticks[-1:]
    times_us = time_of(ticks[ticks != NEVER] + ahead, outlook.tick_s).tolist()
    return reply({"time": format_time(times_us[0]) if times_us else None, "values": values})


@router.get("/sensor")
def sensor_series(
    room: TheRoom, subject: TheNetwork, at_us: TheMoment, sensor: str, channel: str | None = None, ahead: Ahead = 1
) -> Response:
    """Its readings, what was forecast for them `ahead` ticks before, and its latest forecast."""
    outlook, column = _outlook(subject, channel, ahead)
    if (row := outlook.layout.sensor_index.get(sensor)) is None:
        raise missing("forecast sensor", sensor, outlook.layout.sensors)
    pane = room.board.pane(subject.name, at_us)
    track = pane.track
    assert track
    with pane.lock:
        ticks, issued = track.ticks, int(track.issued[row, column])
        past = {"read": track.readings(ticks, row, column), "earlier": track.forecasts_of(ticks, ahead, row, column)}
        value, low, high = track.latest[:, row, column].copy()
    due_ms = time_of(issued + 1 + np.arange(outlook.horizon), outlook.tick_s) / 1000
    forecast = None if issued == NEVER else {"time_ms": due_ms, "value": value, "low": low, "high": high}
    return reply({"time_ms": time_of(ticks, outlook.tick_s) / 1000, **past, "forecast": forecast})


@router.get("/score")
def score(
    room: TheRoom, subject: TheNetwork, at_us: TheMoment, channel: str | None = None, ahead: Ahead = 1
) -> Response:
    found = room.score(subject.name, ahead, _outlook(subject, channel, ahead)[1], at_us)
    return reply(found and asdict(found))


def _span(replayed: Replayed) -> Json:
    step_s = max(float(replayed.tick_s), SAMPLE_EVERY_S)
    return {"first": format_time(replayed.first_us), "last": format_time(replayed.last_us), "step_s": step_s}


def _state(pane: Pane) -> Json:
    subject, time_us = pane.subject, pane.time_us
    return {
        "name": subject.name,
        "zone": subject.zone,
        "grid": subject.feeder is not None,
        "forecast": subject.outlook is not None,
        "sensors": len(subject.layout.sensors) - len(subject.layout.switches),
        "feed": pane.feed,
        "time": None if time_us is None else format_time(time_us),
        "age_s": pane.age_s,
        "version": pane.version,
    }


def _outlook(subject: Subject, channel: str | None, ahead: int) -> tuple[Outlook, int]:
    """With the index of the channel, which is the first unless one is named."""
    if not (outlook := subject.outlook):
        raise InputError(f"{subject.name} has no forecaster.")
    if ahead > outlook.horizon:
        raise InputError(f"The forecasts of {subject.name} reach {outlook.horizon} ticks ahead.")
    if channel is not None and channel not in outlook.layout.channels:
        raise missing("channel", channel, outlook.layout.channels)
    return outlook, 0 if channel is None else outlook.layout.channels.index(channel)

"""What the API's routes share."""

from typing import Annotated, Any

import msgspec
import numpy as np
import pyarrow as pa
from fastapi import Depends, HTTPException, Request, Response

from nodewake.connectors.dashboard.room import Room
from nodewake.connectors.dashboard.subject import Subject
from nodewake.connectors.readings.records import shortest
from nodewake.connectors.readings.rejects import Unusable
from nodewake.connectors.readings.times import parse_time
from nodewake.models.errors import InputError, suggestion


def reply(content: object) -> Response:
    """JSON, in which NaN is null."""
    return Response(msgspec.json.encode(content, enc_hook=_plain), media_type="application/json")


def moment_us(text: str | None) -> int | None:
    try:
        return parse_time(text, None) if text else None
    except Unusable as error:
        raise InputError(error.reason) from None


def missing(what: str, name: str, known: Any = ()) -> HTTPException:
    return HTTPException(404, f"There is no {what} {name}.{suggestion(name, known)}")


def _plain(value: Any) -> object:
    return shortest(pa.array(value)).to_pylist() if value.dtype == np.float32 else value.tolist()


async def _room(request: Request) -> Room:
    if not (room := getattr(request.app.state, "room", None)):
        raise HTTPException(503, "Nodewake is starting.")
    assert isinstance(room, Room)
    return room


TheRoom = Annotated[Room, Depends(_room)]


async def _subject(room: TheRoom, network: str) -> Subject:
    if network not in room.board.panes:
        raise missing("network", network, room.board.panes)
    return room.board.panes[network].subject


async def _at_us(at: str | None = None) -> int | None:
    return moment_us(at)


TheNetwork = Annotated[Subject, Depends(_subject)]
TheMoment = Annotated[int | None, Depends(_at_us)]  # in a replay

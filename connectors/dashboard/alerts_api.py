"""The API's routes about alerts."""

from collections.abc import Iterator
from dataclasses import replace
from importlib.resources import files
from typing import Annotated, Literal

import msgspec
from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.responses import StreamingResponse

from nodewake.connectors.alerts.actions import Action, Confirm
from nodewake.connectors.alerts.export import alerts_csv, labels_csv
from nodewake.connectors.alerts.history import Filter
from nodewake.connectors.dashboard.places import check_place, lines_at
from nodewake.connectors.dashboard.replies import TheMoment, TheNetwork, TheRoom, missing, moment_us, reply
from nodewake.models.alerts import Kind
from nodewake.models.errors import InputError

MAX_ALERTS = 1000  # in one answer, or one action
MAX_BODY_BYTES = 2**20

router = APIRouter()


class Order(msgspec.Struct, forbid_unknown_fields=True):
    ids: Annotated[list[str], msgspec.Meta(min_length=1, max_length=MAX_ALERTS)]
    do: Action


async def _filter(
    at_us: TheMoment,
    network: str | None = None,
    kind: Kind | None = None,
    sensor: str | None = None,
    state: Literal["open", "unacknowledged", "silenced", "resolved", "confirmed"] | None = None,
    text: Annotated[str, Query(max_length=200)] = "",
    since: str | None = None,
    until: str | None = None,
) -> Filter:
    return Filter(network, kind, sensor, state, text, moment_us(since), moment_us(until), at_us)


async def _order(request: Request) -> Order:
    # No form can send this type, and another site's script must first ask leave to.
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise HTTPException(415, "Send application/json.")
    if int(request.headers.get("content-length", MAX_BODY_BYTES + 1)) > MAX_BODY_BYTES:
        raise HTTPException(413, f"Send at most {MAX_BODY_BYTES:,} bytes, with a Content-Length.")
    try:
        return msgspec.json.decode(await request.body(), type=Order)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"{error}.") from None


TheFilter = Annotated[Filter, Depends(_filter)]


@router.get("/alerts")
def alerts(
    room: TheRoom,
    chosen: TheFilter,
    limit: Annotated[int, Query(ge=1, le=MAX_ALERTS)] = 50,
    offset: Annotated[int, Query(ge=0, le=2**40)] = 0,
) -> Response:
    history = room.desk.history
    return reply({"total": history.count(chosen), "alerts": history.find(chosen, limit, offset)})


@router.get("/alert")
def alert(room: TheRoom, at_us: TheMoment, id: str) -> Response:
    if not (found := room.desk.history.get(id, at_us)):
        raise missing("alert", id)
    return reply(found)


@router.post("/actions", status_code=204)
def act(room: TheRoom, order: Annotated[Order, Depends(_order)]) -> None:
    if isinstance(order.do, Confirm):
        for network in {id.partition("/")[0] for id in order.ids}:
            if (pane := room.board.panes.get(network)) and pane.subject.feeder:
                check_place(pane.subject.feeder.drawing, order.do)
    try:
        room.desk.act(order.ids, order.do)
    except KeyError as error:
        raise missing("alert", error.args[0]) from None


@router.get("/lines")
def lines(subject: TheNetwork, bus: str) -> Response:
    """Those on which a fault near this bus can have been."""
    return reply(lines_at(subject.feeder.drawing, bus) if subject.feeder else [])


@router.get("/alerts.csv")
def export(room: TheRoom, chosen: TheFilter) -> Response:
    return _download("alerts.csv", alerts_csv(room.desk.history.each(chosen)))


@router.get("/labels.csv")
def labels(room: TheRoom, chosen: TheFilter, _: TheNetwork) -> Response:
    """Of one network, since a locator is refined by the faults of one."""
    return _download("labels.csv", labels_csv(room.desk.history.each(replace(chosen, state="confirmed"))))


@router.get("/alert.schema.json")
def schema() -> Response:
    content = (files("nodewake.connectors.outputs") / "alert.schema.json").read_bytes()
    return Response(content, media_type="application/schema+json")


def _download(name: str, parts: Iterator[str]) -> Response:
    return StreamingResponse(
        parts, media_type="text/csv", headers={"Content-Disposition": f"attachment; filename={name}"}
    )

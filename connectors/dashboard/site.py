"""The dashboard on a web server. It answers from the start, and has something to show once it is given a room."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import quote

from fastapi import FastAPI, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import REGISTRY

from nodewake.connectors.dashboard import alerts_api, networks_api
from nodewake.connectors.dashboard.metrics import RoomMetrics
from nodewake.connectors.dashboard.room import Room
from nodewake.connectors.listener import Listener
from nodewake.connectors.web import create_app, serving

STATIC = Path(__file__).parent / "static"


@dataclass(frozen=True)
class Site:
    app: FastAPI
    address: str

    def link(self, alert_id: str) -> str:
        return f"{self.address}/#/alert?id={quote(alert_id, safe='')}"

    @contextmanager
    def showing(self, room: Room) -> Iterator[None]:
        self.app.state.room, metrics = room, RoomMetrics(room)
        REGISTRY.register(metrics)
        try:
            yield
        finally:
            REGISTRY.unregister(metrics)
            del self.app.state.room


@contextmanager
def open_site(listener: Listener, problems: Callable[[], list[str]]) -> Iterator[Site]:
    def unready() -> list[str]:
        return problems() or ([] if hasattr(app.state, "room") else ["starting"])

    app = create_app(listener, unready)
    app.include_router(networks_api.router, prefix="/api")
    app.include_router(alerts_api.router, prefix="/api")
    app.get("/plotly.js")(_plotly)
    app.mount("/", StaticFiles(directory=STATIC, html=True))
    with serving(app, listener) as address:
        yield Site(app, address)


def _plotly() -> Response:
    """From the package that its makers publish, which need not be imported for it."""
    spec = find_spec("plotly")
    assert spec
    assert spec.origin
    return FileResponse(Path(spec.origin).parent / "package_data" / "plotly.min.js")

"""The web server: health checks and metrics, behind a guard that also covers whatever is added to it."""

import errno
import logging
import socket
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Thread

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nodewake.connectors.listener import Listener
from nodewake.connectors.monitoring import READY
from nodewake.models.errors import InputError

log = logging.getLogger(__name__)

HEALTH_CHECKS = ("/healthz", "/readyz")
HEADERS = {
    # plotly.js styles its charts inline.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "private, no-cache",
}


@dataclass(frozen=True)
class _Guard:
    app: ASGIApp
    listener: Listener

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        headers, app = Headers(scope=scope), self.app
        if refusal := self.listener.refusal(headers.get("host", ""), headers.get("origin")):
            app = JSONResponse({"detail": refusal}, 403)
        elif scope["path"] not in HEALTH_CHECKS and not self.listener.knows(headers.get("authorization", "")):
            challenge = {"WWW-Authenticate": 'Basic realm="Nodewake"'}
            app = JSONResponse({"detail": "Give the token as the password, under any user name."}, 401, challenge)
        # FastAPI's routes do not answer HEAD, which load balancers send. uvicorn leaves out the body.
        method = "GET" if scope["method"] == "HEAD" else scope["method"]
        await app({**scope, "method": method}, receive, send_with_headers)


def create_app(listener: Listener, problems: Callable[[], list[str]]) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.add_middleware(_Guard, listener=listener)
    READY.set_function(lambda: not problems())

    @app.get("/healthz")
    def healthz() -> dict[str, bool]:
        return {"alive": True}

    @app.get("/readyz")
    def readyz(request: Request) -> Response:
        found = problems()
        told = {"problems": found} if listener.knows(request.headers.get("authorization", "")) else {}
        return JSONResponse({"ready": not found, **told}, status_code=503 if found else 200)

    @app.get("/metrics")
    def metrics() -> Response:
        return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)

    @app.exception_handler(InputError)
    def refuse(_: Request, error: InputError) -> Response:
        return JSONResponse({"detail": str(error)}, 400)

    @app.exception_handler(RequestValidationError)
    def refuse_parameter(_: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        return JSONResponse({"detail": f"{first['loc'][-1]}: {first['msg']}."}, 400)

    @app.exception_handler(sqlite3.Error)
    def blame_disk(_: Request, error: sqlite3.Error) -> Response:
        return JSONResponse({"detail": f"Cannot use the alerts' history: {error}."}, 503)

    @app.exception_handler(Exception)
    def own_up(request: Request, error: Exception) -> Response:
        log.error("Cannot answer %r.", request.scope["path"], exc_info=error)
        return JSONResponse({"detail": "Nodewake failed to answer. Its log says why."}, 500, HEADERS)

    return app


@contextmanager
def serving(app: FastAPI, listener: Listener) -> Iterator[str]:
    """Serves from a thread while the block runs, and gives the address."""
    bound = _bind(listener.host, listener.port, listener.spare_ports)
    config = uvicorn.Config(
        app, log_config=None, access_log=False, lifespan="off", ws="none", timeout_graceful_shutdown=1
    )
    server = uvicorn.Server(config)
    thread = Thread(target=server.run, args=([bound],), daemon=True)
    thread.start()
    host = socket.gethostname() if listener.host in ("0.0.0.0", "::") else listener.host
    try:
        yield f"http://{_authority(host, bound.getsockname()[1])}"
    finally:
        server.should_exit = True
        thread.join()


def _authority(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _bind(host: str, port: int, spare_ports: int) -> socket.socket:
    try:
        bound = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        taken = error.errno == errno.EADDRINUSE
        if taken and spare_ports and port < 65535:
            return _bind(host, port + 1, spare_ports - 1)
        cause = "another program has it, such as a job or `nodewake dashboard`" if taken else error.strerror
        raise InputError(f"Cannot listen on {_authority(host, port)}: {cause}. Choose another http address.") from None
    # asyncio does this only for sockets that name their protocol. Without it, each answer waits 40 ms for an ACK.
    bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return bound

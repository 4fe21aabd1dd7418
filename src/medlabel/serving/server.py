"""Opens the listening socket and runs the application on uvicorn."""

import ipaddress
import logging
import signal
import socket
from contextlib import suppress
from pathlib import Path

import uvicorn
from fastapi import FastAPI

from ..dataset_scripts.errors import InputError

logger = logging.getLogger(__name__)

_CONNECTION_BACKLOG = 2048
# Above the idle timeout of common clients and proxies (5 to 60 seconds), so that they close first and lose no request.
_KEEP_ALIVE_SECONDS = 75


def is_loopback(host: str) -> bool:
    """Return whether `host` is a loopback address. No name but `localhost` is trusted to resolve to one."""
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def open_listener(host: str, port: int) -> socket.socket:
    """Return a listening socket.

    Raises:
        InputError: The address is in use or cannot be bound.
    """
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=_CONNECTION_BACKLOG)
    except OSError as error:
        raise InputError(f"Cannot listen on --host {host} --port {port}: {error.strerror}.") from None
    # Connections inherit it. Without it, each response waits 40 ms for a delayed ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def create_server(app: FastAPI, certificate_file: Path | None = None, key_file: Path | None = None) -> uvicorn.Server:
    """Return a server for `app`, with TLS if `certificate_file` is given.

    Raises:
        InputError: The certificate or its key does not load.
    """
    config = uvicorn.Config(
        app,
        access_log=False,  # a path or a query can hold text
        log_level="warning",
        ws="none",
        server_header=False,
        backlog=_CONNECTION_BACKLOG,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        ssl_certfile=certificate_file,
        ssl_keyfile=key_file,
    )
    try:
        config.load()
    except OSError as error:
        raise InputError(f"--ssl_certfile or --ssl_keyfile does not load: {error}.") from None
    return uvicorn.Server(config)


def run_server(server: uvicorn.Server, listener: socket.socket) -> None:
    """Serve until SIGTERM or SIGINT, then finish the requests in progress and return."""
    # uvicorn raises the signal again after its shutdown, which would otherwise make a clean stop a failure.
    for signal_number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(signal_number, lambda *_: setattr(server, "should_exit", True))
    host, port = listener.getsockname()[:2]
    url = f"{'https' if server.config.is_ssl else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"
    logger.info("Listening on %s (API page: %s/docs).", url, url)
    server.run([listener])

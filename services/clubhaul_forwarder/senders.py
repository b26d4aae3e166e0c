"""Hand one event to one receiver. A failure never quotes the address, which may hold a token."""

import logging
import os
import ssl
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

import aiohttp
from pydantic import ValidationError
from yarl import URL

from clubhaul.addresses import proxy_for
from clubhaul.audit.history import Envelope
from clubhaul.bus.connection import CONTENT_TYPE
from clubhaul.documents.reader import read_file
from clubhaul.errors import InputError, UnreachableError
from clubhaul.events import Fact
from clubhaul.sources.web import retry_after
from clubhaul_forwarder.config import Sink

Sender = Callable[[Envelope, bytes], Awaitable[None]]
_TIMEOUT = aiohttp.ClientTimeout(total=15)
_LONGEST_WAIT_SECONDS = 3600


class RefusedError(UnreachableError):
    """A receiver did not take the event, and may have said how many seconds to wait."""

    def __init__(self, message: str, wait: float) -> None:
        super().__init__(message)
        self.wait = min(wait, _LONGEST_WAIT_SECONDS)


def sender_for(sink: Sink) -> Sender:
    return _webhook(sink) if sink.webhook else _apprise(sink)


def _webhook(sink: Sink) -> Sender:
    headers = sink.headers | {"Content-Type": CONTENT_TYPE}
    # aiohttp made its own when it was imported, before caFile was read.
    tls = ssl.create_default_context()

    async def send(event: Envelope, body: bytes) -> None:
        try:
            url = URL(sink.webhook)
            async with aiohttp.request(
                "POST",
                url,
                data=body,
                headers=headers,
                proxy=proxy_for(url),
                timeout=_TIMEOUT,
                allow_redirects=False,
                ssl=tls,
            ) as response:
                if not 200 <= response.status < 300:
                    raise RefusedError(f"It answers {response.status}.", retry_after(response, 0))
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            raise UnreachableError(f"It cannot be reached ({type(error).__name__}).") from None

    return send


def _apprise(sink: Sink) -> Sender:
    import apprise

    logging.getLogger("apprise").disabled = True
    receivers = apprise.Apprise()
    if not receivers.add(sink.apprise):
        raise InputError(f"Apprise does not take the address of the sink {sink.name}. See its list of services.")

    async def send(event: Envelope, body: bytes) -> None:
        title = " ".join(f"Clubhaul: {event.topic} {event.subject}".split())
        if not await receivers.async_notify(_summary(event), title, body_format=apprise.NotifyFormat.TEXT):
            raise UnreachableError("It cannot be reached, or refuses the message.")

    return send


def _summary(event: Envelope) -> str:
    with suppress(KeyError, ValidationError):
        return Fact.KINDS[event.type].model_validate(event.data).summary() or event.id
    return event.id


def trust(file: Path) -> None:
    """Besides the system's authorities, for clients that are made afterwards."""
    own, system = read_file(file), ssl.get_default_verify_paths().cafile
    try:
        ssl.create_default_context(cafile=file)
    except ssl.SSLError:
        raise InputError(f"caFile: {file} is not a file of PEM certificates. Correct it.") from None
    with tempfile.NamedTemporaryFile(prefix="clubhaul-", suffix=".crt", delete=False) as joined:
        joined.write(b"\n".join([own, Path(system).read_bytes() if system else b""]))
    os.environ.update(SSL_CERT_FILE=joined.name, REQUESTS_CA_BUNDLE=joined.name)

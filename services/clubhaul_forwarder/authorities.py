"""Trust a private authority. Apprise's mail takes one only from the environment, so every client gets it from there."""

import os
import ssl
import tempfile
from pathlib import Path

from clubhaul.documents.reader import read_file
from clubhaul.errors import InputError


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

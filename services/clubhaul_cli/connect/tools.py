"""crane and cosign, which are fetched if they are not on the PATH."""

import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from clubhaul.errors import ClubhaulError, InputError
from clubhaul.local.registry import spell
from clubhaul.sources.references import parse_reference
from clubhaul.sources.settings import SourceSettings
from clubhaul_cli.conda import conda_program

# The signature is a tag beside the image, which every verifier reads.
_OFFLINE = ("--tlog-upload=false", "--use-signing-config=false", "--new-bundle-format=false")


def find_crane() -> str:
    return conda_program("crane", "crane", "crane")


def signer(key: str) -> Callable[[str], None]:
    if "://" not in key and not Path(key).is_file():
        raise InputError(f"The key {key} does not exist. `cosign generate-key-pair` makes one.")
    return partial(_sign, key=key)


def _sign(pinned: str, key: str) -> None:
    """Nothing goes to a transparency log."""
    settings, image = SourceSettings.from_environment(), parse_reference(pinned)
    place = image.mirrored(settings.registry_mirrors)
    command = [conda_program("cosign", "cosign=2.6", "cosign-2"), "sign", "--yes", f"--key={key}", *_OFFLINE]
    command += [f"--sign-container-identity={image.name}"]
    command += ["--allow-http-registry"] * (place.host in settings.plain_http_registries)
    authority = {"SSL_CERT_FILE": str(settings.source_ca_file)} if settings.source_ca_file else {}
    # It may ask for the key's password, so it keeps the terminal.
    if subprocess.run([*command, spell(place)], env=os.environ | authority, stdout=sys.stderr.fileno()).returncode:
        raise ClubhaulError("It could not be signed, so the tag has not moved. Mend what cosign reports above.")

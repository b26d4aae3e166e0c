"""A Bundle's content, from the cluster."""

import asyncio
import hashlib
import shutil
import sys
import tempfile
from pathlib import Path
from typing import IO
from clubhaul.api import Bundle, ClusterExtension
from clubhaul.content import pack
from clubhaul.documents.text import did_you_mean
from clubhaul.errors import ClubhaulError, InputError
from clubhaul.kube import Kube, Ref
from clubhaul.sources.archive import read_archive
from clubhaul.sources.limits import Budget
from clubhaul.sources.settings import SourceSettings
from clubhaul.sources.tree import staged
from clubhaul_cli.bundles import check_name, open_source
from clubhaul_cli.connect.cluster import names_of, open_kube
from clubhaul.cluster.content import download
from clubhaul_cli.output import Format, say, say_json
from clubhaul.cluster.content import _check, _download_content, _extract, download_into



def fetch_content(
    name: str, out: Path | None, system_namespace: str, output: Format, catalog: list[str] | None
) -> None:
    if out and out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} is not an empty folder. Choose another.")
    with tempfile.NamedTemporaryFile() as file:
        # No object's name has these characters.
        if catalog or set(name) & set("/@"):
            files = open_source(name, catalog).files
            digest = pack(files.root, files, file)
        else:
            digest = asyncio.run(_download(name, check_name(system_namespace), file))
        _check(file, digest)
        if out is None:
            file.seek(0)
            shutil.copyfileobj(file, sys.stdout.buffer)
            return
        count = _extract(Path(file.name), out)
    if output is Format.json:
        say_json({"digest": digest, "files": count})
    else:
        say(f"Wrote {count} file{'s' * (count != 1)} to {out}.")




async def _download(name: str, system_namespace: str, file: IO[bytes]) -> str:
    async with open_kube() as kube:
        bundle = await kube.read(Bundle, name)
        if bundle is None and (extension := await kube.read(ClusterExtension, name)) and extension.status.install:
            bundle = await kube.read(Bundle, extension.status.install.target.bundle)
        if bundle is None:
            known = [n for kind in (Bundle, ClusterExtension) for n in await names_of(kube, Ref.to(kind)) if n != name]
            raise InputError(f"There is no Bundle {name}.{did_you_mean(name, known)} `kubectl get bundles` lists them.")
        return await _download_content(kube, bundle, system_namespace, file)



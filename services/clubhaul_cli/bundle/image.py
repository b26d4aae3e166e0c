"""A bundle as an image."""

from clubhaul.render.formats import MEDIA_TYPE_KEY
from clubhaul.render.registry.bundle import read_annotations
from clubhaul_cli.bundles import open_source
from clubhaul.local.registry import push_folder
from clubhaul_cli.output import say_pushed
from clubhaul_cli.output import Format


def push_bundle(folder: str, ref: str, output: Format, catalog: list[str] | None) -> None:
    files, format_, _ = open_source(folder, catalog)
    labels = {key: value for key, value in read_annotations(files).items() if isinstance(value, str)}
    say_pushed(push_folder(files.root, files, ref, labels | {MEDIA_TYPE_KEY: format_}), len(files), output)

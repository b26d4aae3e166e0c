"""Arguments that several commands share."""

import re
from pathlib import Path
from typing import Annotated

import typer
from msgspec.structs import replace

from clubhaul.errors import InputError
from clubhaul.resolve import Want, parse_want
from clubhaul.versions import parse_range


def _seconds(text: object) -> float:
    if not (found := re.fullmatch(r"(?:(\d{1,4})h)?(?:(\d{1,6})m)?(?:(\d{1,8}(?:\.\d+)?)s?)?", str(text))):
        raise typer.BadParameter("Give seconds, or a time like 90s, 5m or 1h30m.")
    if not (seconds := sum(float(part or 0) * unit for part, unit in zip(found.groups(), (3600, 60, 1), strict=True))):
        raise typer.BadParameter("Give some time to wait, or --no-wait.")
    return seconds


Extension = Annotated[str, typer.Argument(metavar="NAME", help="The ClusterExtension.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Print the edit of the spec, for Git, and change nothing.")]
Version = Annotated[
    str | None, typer.Option(metavar="RANGE", help="A version or a range to stay within, like 1.2.x, or '*' for any.")
]
Channels = Annotated[list[str] | None, typer.Option("--channel", help="A channel to follow. Repeatable.")]
Wait = Annotated[bool, typer.Option(help="Wait until it is done.")]
Timeout = Annotated[
    float, typer.Option(metavar="TIME", parser=_seconds, help="How long to wait at most: seconds, or like 5m.")
]
From = Annotated[
    Path | None, typer.Option("--from", metavar="FILE", help="Read this export, and need no cluster and no NATS.")
]
Archives = Annotated[
    list[Path] | None,
    typer.Option("--archive", metavar="PATH", help="Also read this trimmed part, or a folder of them. Repeatable."),
]
Keys = Annotated[
    list[Path] | None,
    typer.Option("--key", metavar="FILE", help="A public key that the history must be signed with. Repeatable."),
]
NotedHead = Annotated[
    str | None, typer.Option(metavar="ID", help="A head that you noted earlier, which the chain must still hold.")
]
Accept = Annotated[
    list[str] | None, typer.Option(metavar="FINDING", help="A finding that you have looked into. Repeatable.")
]
BundleSource = Annotated[
    str,
    typer.Argument(
        metavar="BUNDLE",
        help="A folder, a .tgz file, an image, an oci:// chart, or package@version in a catalog.",
        show_default=False,
    ),
]
ConfigFile = Annotated[
    list[Path] | None,
    typer.Option(
        "--config",
        "--values",
        help="A YAML or JSON file that holds config.inline, such as a chart's values. Repeatable, and later ones win.",
    ),
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="One value, written as for Helm. Repeatable. It wins over files."),
]
SystemNamespace = Annotated[str, typer.Option(envvar="CLUBHAUL_SYSTEM_NAMESPACE", help="Where Clubhaul is installed.")]
SYSTEM_NAMESPACE = "clubhaul-system"
Catalogs = Annotated[
    list[str] | None,
    typer.Option(
        "--catalog",
        help="A catalog file, folder, image or chart repository. Repeatable. Without it, the cluster's catalogs.",
    ),
]
Installed = Annotated[
    list[str] | None, typer.Option("--installed", metavar="PKG=VERSION", help="An installed version. Repeatable.")
]
RuleFiles = Annotated[
    list[Path] | None,
    typer.Option(
        "--file",
        "-f",
        help="A curated ClusterCatalog, ClusterExtensions, Subscriptions or an ImageSetConfiguration. Repeatable.",
    ),
]
FromCluster = Annotated[
    bool, typer.Option("--from-cluster", help="Read the cluster's ClusterExtensions and Subscriptions.")
]
Out = Annotated[Path | None, typer.Option(help="Write the catalog to this folder.")]
Push = Annotated[str | None, typer.Option(metavar="IMAGE", help="Publish the catalog as this image.")]
BundleImage = Annotated[
    str,
    typer.Option(
        metavar="TEMPLATE",
        help="The image of each bundle folder, like registry.example/{package}:{version}. "
        "Without it, the manifests go into the catalog itself.",
    ),
]
Packages = Annotated[list[str] | None, typer.Option("--package", "-p", help="Only this package. Repeatable.")]
Sign = Annotated[str, typer.Option(metavar="KEY", help="Sign the pushed catalog with this cosign key.")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Go on where that would replace or drop what is published.")
]
Words = Annotated[list[str], typer.Argument(help="Each must occur, in any case.")]


def read_want(text: str, version: str | None, channels: list[str] | None) -> Want:
    """A want may also be spelt with the options that helm has."""
    if text.startswith((".", "/", "~")):
        raise InputError(f"{text} is a path. Install a folder with `clubhaul run`, or manifests with `kubectl apply`.")
    want = parse_want(text)
    if (version is not None and want.version) or (channels and want.channels):
        raise InputError(f"{text} already has what --version or --channel gives. Say it once.")
    if version is not None and not version.strip():
        raise InputError("--version is empty. Give a version or a range, or '*' for any.")
    parse_range(version or "")
    if not re.fullmatch(r"[a-z0-9]([-.a-z0-9]*[a-z0-9])?", want.package):
        raise InputError(
            f"{want.package[:80]!r} cannot be a name, which has only lower-case letters, digits, dots and dashes. "
            "`clubhaul search` finds packages."
        )
    return replace(want, version=version or want.version, channels=tuple(channels or want.channels))


def split_installed(pair: str) -> tuple[str, str]:
    package, _, version = (side.strip() for side in pair.partition("="))
    if not package or not version:
        raise InputError(f"--installed {pair} is not PKG=VERSION. Write it like my-operator=1.2.3.")
    return package, version

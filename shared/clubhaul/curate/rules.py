"""What to keep of a catalog."""

import re

from clubhaul.catalog import Bundle
from clubhaul.catalog.model import Record
from clubhaul.errors import InputError

# As the name of a package to keep: all of them.
EVERY = "*"
_UNDECLARED = ("linux/amd64",)


class Keep(Record, frozen=True):
    """Some bundles of one package. Several of these for a package add up."""

    package: str
    # With none, every channel.
    channels: tuple[str, ...] = ()
    version: str = ""
    heads_only: bool = False
    # An OLM v0 Subscription that names no channel follows the default one.
    default_channel_only: bool = False
    # The channel to make the default.
    default_channel: str = ""
    # A bundle to keep even when it is no head, such as a Subscription's startingCSV.
    also: str = ""
    # By name: only these bundles, or only this one and those of a higher version.
    bundles: tuple[str, ...] = ()
    min_bundle: str = ""


class Running(Record, frozen=True):
    """An installed version, known by its version, its bundle's name or both."""

    package: str
    version: str = ""
    bundle: str = ""
    # The channels that it upgrades through. With none, any.
    channels: tuple[str, ...] = ()


class Rules(Record, frozen=True):
    # With none, every package.
    keep: tuple[Keep, ...] = ()
    heads_only: bool = False
    platforms: tuple[str, ...] = ()
    installed: tuple[Running, ...] = ()
    # What their author should know of how they were read.
    notes: tuple[str, ...] = ()
    # Images to mirror that belong to no bundle.
    images: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for platform in self.platforms:
            if not re.fullmatch(r"[a-z0-9]+/[a-z0-9_]+", platform):
                raise InputError(f"{platform!r} is not a platform. Write it as os/arch, like linux/arm64.")

    def __or__(self, other: "Rules") -> "Rules":
        return Rules(
            self.keep + other.keep,
            self.heads_only or other.heads_only,
            self.platforms + other.platforms,
            self.installed + other.installed,
            self.notes + other.notes,
            self.images + other.images,
        )

    @property
    def keeps_every_package(self) -> bool:
        return not self.keep or any(keep.package == EVERY for keep in self.keep)

    def suits(self, bundle: Bundle) -> bool:
        return not self.platforms or not set(self.platforms).isdisjoint(bundle.platforms or _UNDECLARED)

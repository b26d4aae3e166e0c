"""How commands reach the cluster and NATS."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import nats.errors

from clubhaul.api import ClusterExtension
from clubhaul.bus import Bus, BusSettings
from clubhaul.errors import InputError, UnreachableError
from clubhaul.kube import Kube, UnknownKindError
from clubhaul.runtime.settings import load_settings


@asynccontextmanager
async def open_kube() -> AsyncIterator[Kube]:
    async with Kube.connect() as kube:
        try:
            yield kube
        except UnknownKindError as error:
            raise InputError(f"{error} If it is Clubhaul's, check that KUBECONFIG names the right cluster.") from None


@asynccontextmanager
async def open_bus() -> AsyncIterator[Bus]:
    async with Bus.connect(load_settings(BusSettings)) as bus:
        try:
            yield bus
        except nats.errors.Error as error:
            raise UnreachableError(f"NATS at {bus.settings.address} failed ({error}). Try again.") from None


async def read_extension(kube: Kube, name: str) -> ClusterExtension:
    if (extension := await kube.read(ClusterExtension, name)) is None:
        raise InputError(f"There is no ClusterExtension {name}. `clubhaul status` lists them.")
    return extension

"""How commands reach the cluster and NATS."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import nats.errors

from clubhaul.api import ClusterExtension
from clubhaul.api.names import OLM, OWN, api
from clubhaul.bus import Bus, BusSettings
from clubhaul.documents import at
from clubhaul.documents.text import did_you_mean
from clubhaul.errors import InputError, UnreachableError
from clubhaul.kube import Kube, KubeError, Ref, UnknownKindError
from clubhaul.olm_v0.marks import SUBSCRIPTIONS, key_of
from clubhaul.runtime.settings import Settings, load_settings
from clubhaul_cli.connect.nats_route import connect_through_cluster, is_elsewhere

_LOGIN = ("nats_user", "nats_password", "nats_ca_file", "nats_cert_file", "nats_key_file")


@asynccontextmanager
async def open_kube() -> AsyncIterator[Kube]:
    async with Kube.connect() as kube:
        try:
            yield kube
        except UnknownKindError as error:
            raise InputError(f"{error} If it is Clubhaul's, check that this is the right cluster.") from None


@asynccontextmanager
async def open_bus(user: str = "reader") -> AsyncIterator[Bus]:
    """Without CLUBHAUL_NATS_URL, go through the cluster as that one of the chart's NATS users.

    That variable and its login belong to the current context. Another cluster has another history.
    """
    settings = load_settings(BusSettings)
    given = "nats_url" in settings.model_fields_set
    if given and is_elsewhere():
        given, settings = False, settings.model_copy(update=dict.fromkeys(_LOGIN))
    async with Bus.connect(settings) if given else connect_through_cluster(settings, system_namespace(), user) as bus:
        try:
            yield bus
        except nats.errors.Error as error:
            raise UnreachableError(
                f"NATS at {bus.settings.address} failed ({error}). Check that it is up and that this user may do this."
            ) from None


def system_namespace() -> str:
    return load_settings(Settings).system_namespace


async def read_extension(kube: Kube, name: str) -> ClusterExtension:
    if (extension := await kube.read(ClusterExtension, name)) is None:
        raise InputError(f"There is no {ClusterExtension.names().kind} {name}.{await _in_its_place(kube, name)}")
    return extension


async def _in_its_place(kube: Kube, name: str) -> str:
    with suppress(KubeError):
        for found in await kube.items(Ref(*SUBSCRIPTIONS)):
            if name in (found["metadata"]["name"], at(found, "spec", "name")):
                return f" It belongs to OLM v0. Take it over with `clubhaul adopt {key_of(found)} --apply`."
    if api() is OWN and name in await names_of(kube, Ref(*OLM.extension[:2])):
        return f" It belongs to OLM v1. Take it over with `clubhaul adopt --olm-v1 {name} --apply`."
    return f"{did_you_mean(name, await names_of(kube, Ref.to(ClusterExtension)))} `clubhaul status` lists them."


async def names_of(kube: Kube, kind: Ref) -> list[str]:
    """For a suggestion, so there are none if the user may not list them."""
    with suppress(KubeError):
        return [found["metadata"]["name"] for found in await kube.items(kind, metadata_only=True)]
    return []

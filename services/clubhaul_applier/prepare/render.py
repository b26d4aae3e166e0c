"""From a Bundle's content to the objects of a new revision."""

import asyncio
import os
from contextlib import AsyncExitStack, suppress
from dataclasses import replace

import msgspec
from cryptography import x509

from clubhaul.api.resolution import Target
from clubhaul.api.rollout import Scope
from clubhaul.cluster.revisions import FORMAT, Rendering
from clubhaul.content import Files, unpack
from clubhaul.digests import canonical
from clubhaul.documents import Object, at
from clubhaul.errors import ConfigError, InputError
from clubhaul.install.diff import cluster_permissions
from clubhaul.install.rendering import objects_of, render_options, suggested_namespace
from clubhaul.kube import Kube, Ref, UnknownKindError
from clubhaul.kube.discovery import discover
from clubhaul.kube.lookup import lookup_server
from clubhaul.render import Options
from clubhaul.render.chart import notes_in
from clubhaul.render.extras import OPERATOR_CONDITION, USER_ROLES, extra_of, without_extra
from clubhaul.render.formats import HELM, REGISTRY, format_of
from clubhaul.render.hooks import split_hooks
from clubhaul.render.images import related_images
from clubhaul.render.manifests import CRD, kind_of
from clubhaul.sources.helm import template
from clubhaul.takeover.marks import ADOPTING
from clubhaul_applier.apply import operator_condition
from clubhaul_applier.pivot.faults import FaultError, Reason
from clubhaul_applier.prepare.permissions import missing_permissions
from clubhaul_applier.run import Run
from clubhaul_applier.serving_certificates import with_service_ca
from clubhaul_applier.settings import ApplierSettings

_OPTIONAL = {USER_ROLES: "the roles for users", OPERATOR_CONDITION: "the OperatorCondition"}
_PROXY = Ref("config.openshift.io/v1", "Proxy", "cluster")
# OpenShift keeps the Proxy's authorities here, merged with the system's.
_AUTHORITIES = Ref("v1", "ConfigMap", "trusted-ca-bundle", "openshift-config-managed")
_FIELDS = {"HTTP_PROXY": "httpProxy", "HTTPS_PROXY": "httpsProxy", "NO_PROXY": "noProxy"}


async def render(run: Run, target: Target, digest: str, watch: list[str] | None = None) -> Rendering:
    spec, own = run.extension.spec, run.context.kube
    files = await asyncio.to_thread(unpack, await run.history.content(digest))
    form = format_of(files)
    configuration = spec.configuration
    if spec.values_from and form != HELM:
        raise ConfigError(f"config.valuesFrom is for Helm charts, and this is a {form} bundle. Use config.inline.")
    options, notes = render_options(run.extension, run.status, watch, run.values), ""

    def helm(files: Files, options: Options) -> bytes:
        nonlocal notes
        notes = notes_in(output := template(files, options))
        return output

    async with AsyncExitStack() as stack:
        if form == HELM:
            options = await _as_release(run, options, await stack.enter_async_context(lookup_server(run.kube)))
        elif form == REGISTRY:
            proxy, authorities = await proxy_and_authorities(own, run.settings)
            options = replace(options, proxy=proxy, trusted_ca=authorities)
        try:
            objects, patched, unmatched = await asyncio.to_thread(objects_of, files, options, configuration, helm)
        except InputError as error:
            error.args = (run.kube.hide(str(error)),)
            raise
    objects, skipped = await _without_forbidden_extras(run, objects) if form == REGISTRY else (objects, [])
    maintained, hooks = split_hooks(objects)
    return Rendering(
        FORMAT,
        await with_service_ca(run.kube, maintained, run.name),
        configuration.inline,
        configuration.components,
        target.bundle,
        target.version,
        form,
        [*skipped, *unmatched],
        await asyncio.to_thread(suggested_namespace, files, spec.namespace) if spec.install.create_namespace else None,
        [patch.to_object() for patch in configuration.patches],
        patched,
        [] if configuration.components == "APIs" else await asyncio.to_thread(related_images, files),
        await asyncio.to_thread(_looked_up, run, objects) if form == HELM else [],
        hooks=hooks,
        notes=notes,
        values=run.values,
        values_digest=run.values_digest,
    )


async def _as_release(run: Run, options: Options, server: str) -> Options:
    """What `helm upgrade --install` tells a chart."""
    await run.check_account()
    cluster, adopted = await discover(run.context.kube), ADOPTING in run.extension.metadata.annotations
    return replace(
        options,
        kube_version=cluster.version.removeprefix("v"),
        api_versions=cluster.api_versions,
        is_upgrade=options.is_upgrade or adopted or bool((await run.inventory()).orphaned),
        lookup_server=server,
    )


def _looked_up(run: Run, objects: list[Object]) -> list[str]:
    """A chart may copy a Secret's value to any place, and whoever loads the revision later must know it for one."""
    text, sensitive = canonical(objects), run.kube.sensitive
    assert sensitive
    for obj in objects:
        sensitive.note_object(obj)
    return sorted(value for value in sensitive.values if canonical(value)[1:-1] in text)


async def _without_forbidden_extras(run: Run, objects: list[Object]) -> tuple[list[Object], list[str]]:
    """An account that was enough for 0.1.0 still is."""
    skipped = []
    for extra, title in _OPTIONAL.items():
        members = [obj for obj in objects if extra_of(obj) == extra]
        cause = await _hindrance(run, extra, members) if members else ""
        if cause:
            objects = without_extra(objects, extra)
            skipped.append(f"{title}: {cause}")
    return objects, skipped


async def _hindrance(run: Run, extra: str, members: list[Object]) -> str:
    if extra == OPERATOR_CONDITION and await operator_condition.is_outdated(run.context.kube):
        return "the cluster's CRD for it has no v2"
    if not run.extension.spec.service_account or not (lacking := await missing_permissions(run.kube, members)):
        return ""
    more = " and more" if lacking[1:] else ""
    return f"the service account lacks {lacking[0]}{more}. See `clubhaul bundle rbac --extras`"


def keeping_crds(older: Rendering, running: Rendering) -> Rendering:
    later = {Ref.of(obj).name: obj for obj in running.objects if kind_of(obj) == CRD}
    if older.components == "Controller":
        return older
    objects = [obj for obj in older.objects if kind_of(obj) != CRD or Ref.of(obj).name not in later]
    return msgspec.structs.replace(
        older, objects=[*objects, *later.values()], crds_bundle=running.crds_bundle, crds_version=running.crds_version
    )


def scope_of(rendering: Rendering, watch: list[str] | None = None) -> Scope:
    watched = sorted({name for obj in rendering.objects for name in _watched(obj) if name}) or None
    watched = watched if watch is None else watch
    granted = [] if watched is None else cluster_permissions(rendering.objects)[:200]
    scope = {"components": rendering.components, "namespaces": watched, "clusterPermissions": granted or None}
    return Scope.model_validate(scope)


def _watched(obj: Object) -> list[str]:
    if kind_of(obj) != ("apps", "Deployment"):
        return []
    pod = ((obj.get("spec") or {}).get("template") or {}).get("metadata") or {}
    return str((pod.get("annotations") or {}).get("olm.targetNamespaces", "")).split(",")


async def proxy_and_authorities(kube: Kube, settings: ApplierSettings) -> tuple[dict[str, str], str]:
    found: Object = {}
    with suppress(UnknownKindError):
        found = await kube.get(_PROXY) or {}
    variables = {name: value for name, field in _FIELDS.items() if (value := at(found, "status", field))}
    if settings.operator_proxy:
        url, server = settings.operator_proxy.get_secret_value(), os.environ.get("KUBERNETES_SERVICE_HOST")
        direct = ("localhost", "127.0.0.1", ".svc", ".cluster.local", server, settings.operator_no_proxy)
        variables = {"HTTP_PROXY": url, "HTTPS_PROXY": url, "NO_PROXY": ",".join(filter(None, direct))}
    bundle = await kube.get(_AUTHORITIES) if at(found, "spec", "trustedCA", "name") else None
    file = settings.operator_ca_file
    try:
        pem = file.read_text() if file else at(bundle, "data", "ca-bundle.crt") or ""
        if pem:
            x509.load_pem_x509_certificates(pem.encode())
    except (OSError, ValueError) as error:
        # It would stop every release alike, so it must not pass for a fault of this one's values.
        cause = error.strerror if isinstance(error, OSError) else "they are not certificates in PEM"
        message = (
            f"The authorities for operators, in {file or f'the {_AUTHORITIES}'}, cannot be used: {cause}. Mend that."
        )
        raise FaultError(message, Reason.MISSING_OBJECT) from None
    return variables, pem

"""What `clubhaul install` does: choose, show what that brings, create the extensions, and wait."""

import asyncio
import dataclasses
import shlex
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from clubhaul.api import ClusterExtension
from clubhaul.api.names import CONTEXT
from clubhaul.api.rollout import Changes
from clubhaul.catalog.constraints import traits_of
from clubhaul.cluster.request import want_of
from clubhaul.content import Folder
from clubhaul.documents import Object, at, dump_yaml
from clubhaul.errors import InputError
from clubhaul.install.diff import changes_between
from clubhaul.install.manifests import added_for, as_extension
from clubhaul.install.plan import Asked, in_full, on_default_channel
from clubhaul.install.rendering import suggested_namespace
from clubhaul.install.spec import SpecRequest
from clubhaul.kube import KubeError, Ref
from clubhaul.kube.kubeconfig import KUBECONFIG
from clubhaul.local.preview import Previews, digest_of_files, example_in, namespace_in, rendered
from clubhaul.olm_v0.marks import SUBSCRIPTIONS, key_of
from clubhaul.resolve import Choice, Decision, Facts, Request, Snapshots, Want, decide
from clubhaul_cli.connect.cluster import open_bus, open_kube
from clubhaul_cli.extension.approval import caller
from clubhaul_cli.extension.cluster_state import require_state
from clubhaul_cli.extension.outcome import Outcome, Printer, create_all, notes_of
from clubhaul_cli.extension.plan import from_files
from clubhaul_cli.extension.waiting import until_ready
from clubhaul_cli.output import TERMINAL, Format, note, say, say_json

_Suppose = Callable[[ClusterExtension], tuple[Request, Snapshots]]


@dataclass
class _Part:
    """One extension that an install creates."""

    choice: Choice
    manifest: Object
    # Without its files, nothing is known of its content.
    files: Folder | None
    digest: str = ""
    changes: Changes | None = None
    # The same for people, with one line for the users' roles, which take four for each API.
    shown: Changes | None = None

    @property
    def version(self) -> str:
        return self.choice.bundle.version if self.choice.bundle else ""


def install(
    asked: SpecRequest, catalogs: list[str] | None, *, dry_run: bool, seconds: float | None, output: Format
) -> int:
    """Without `seconds`, it does not wait."""
    suppose, extensions = _offline(asked.want, catalogs) if catalogs else _on_cluster()
    asked = asked.in_named_catalog(*suppose(as_extension(asked.manifest())))
    printer, name, present = Printer(output, dry_run), asked.name, extensions.get(asked.name)
    if present:
        asked.require_same(present)
    elif not catalogs and (subscription := asyncio.run(_subscription_to(asked.want.package))):
        advice = f"Take it over with `clubhaul adopt {subscription} --apply`."
        cause = f"{asked.want.package} belongs to OLM v0, through the Subscription {subscription}"
        return printer.end(Outcome(name, problem=f"{name} cannot be installed: {cause}. {advice}"))
    asked = _with_channel(asked, present, suppose)
    manifest = asked.manifest(present.spec.namespace if present else "")
    request, snapshots = suppose(present or as_extension(manifest))
    decision, previews = decide(request, snapshots), Previews(request, catalogs, open_bus, TERMINAL)
    choice = decision.choice(name)
    if choice and choice.bundle and choice.action != "refuse" and not (present or asked.namespace):
        suggested = namespace_in(previews.annotations(choice.bundle, choice.catalog))
        manifest = asked.manifest(suggested)
        # Which namespaces a bundle may watch can depend on where it is.
        request, snapshots = suppose(as_extension(manifest))
        choice = (decision := decide(request, snapshots)).choice(name)
    assert choice
    if choice.action == "refuse":
        return printer.end(Outcome(name, problem=choice.reason))
    manifests = [*added_for(name, decision, manifest, request, snapshots), manifest]
    if present and present.spec.values_from and not dry_run:
        # Without its values it may not render, and it has been reviewed before.
        parts = [_Part(choice, manifest, None)]
    else:
        parts = [_reviewed(decision, each, previews) for each in manifests]
    if present and present.status.install and not dry_run:
        version = present.status.install.bundle.version
        printer(f"{name} is already installed, at {version}. `clubhaul upgrade {name}` moves it on.")
    else:
        version = parts[-1].version
        _show(parts, decision, printer)
    if asked.approval == "Manual":
        _approve(parts, "" if dry_run else asyncio.run(_caller()))
    objects = [*_namespace_for(parts), *manifests]
    if dry_run:
        _pin_alike(parts)
        _print(objects, output)
        return 0
    asyncio.run(create_all(objects[:-1] if present else objects, insisting=name))
    return printer.end(_waited(parts, previews, version, seconds))


def _with_channel(asked: SpecRequest, present: ClusterExtension | None, suppose: _Suppose) -> SpecRequest:
    if present and present.spec.source.catalog:
        want = replace(asked.want, channels=tuple(present.spec.source.catalog.channels or ()))
    else:
        want = on_default_channel(asked.want, *suppose(as_extension(asked.manifest())))
    return dataclasses.replace(asked, want=want)


def _offline(want: Want, catalogs: list[str]) -> tuple[_Suppose, dict[str, ClusterExtension]]:
    loaded, snapshots = from_files(catalogs, (), Asked([want]), {}, Facts())

    def suppose(extension: ClusterExtension) -> tuple[Request, Snapshots]:
        return in_full(Request(loaded.rules, (want_of(extension, {}),), loaded.catalogs)), snapshots

    return suppose, {}


def _on_cluster() -> tuple[_Suppose, dict[str, ClusterExtension]]:
    state = require_state("write the extension yourself: `clubhaul install --dry-run --catalog IMAGE` prints it")
    if not state.catalogs:
        raise InputError("The cluster has no ClusterCatalog to install from. Create one, and try again.")
    return lambda extension: (state.supposing(extension), state.snapshots), state.extensions


async def _subscription_to(package: str) -> str:
    """The resolver knows only of what OLM v0 has already installed."""
    async with open_kube() as kube:
        with suppress(KubeError):
            found = await kube.items(Ref(*SUBSCRIPTIONS))
            return next((key_of(each) for each in found if at(each, "spec", "name") == package), "")
    return ""


async def _caller() -> str:
    async with open_kube() as kube:
        return await caller(kube)


def _reviewed(decision: Decision, manifest: Object, previews: Previews) -> _Part:
    extension = as_extension(manifest)
    choice = decision.choice(extension.name)
    assert choice
    assert choice.bundle
    if (files := previews.files_if_possible(choice.bundle, choice.catalog)) is None:
        return _Part(choice, manifest, None)
    objects, patched, _ = rendered(files, choice.bundle, extension, choice.watch)
    extension.spec.install.user_roles = False
    own = rendered(files, choice.bundle, extension, choice.watch)[0]
    shown = changes_between([], own, patched)
    shown.added = []
    if len(own) < len(objects):
        shown.permissions_gained.append("Holders of the roles admin, edit and view: the same rights on its own kinds")
    return _Part(choice, manifest, files, digest_of_files(files), changes_between([], objects, patched), shown)


def _show(parts: list[_Part], decision: Decision, printer: Printer) -> None:
    *added, own = parts
    printer(f"Installing {own.choice.name} {own.version} into the namespace {own.manifest['spec']['namespace']}.")
    printer(*_terms(own.manifest["spec"]))
    # The approval comes with the extension.
    printer(*replace(own.choice, approved=True).explain().split("\n"))
    printer.dependencies([part.choice for part in parts], decision)
    for part in (own, *added):
        if part.shown and added:
            printer("", f"== {part.choice.name} {part.version}")
        if part.shown:
            printer.changes(part.shown)
    printer("")


def _terms(spec: Object) -> list[str]:
    channels, account = spec["source"]["catalog"].get("channels"), spec.get("serviceAccount")
    return [
        f"It follows the channel {' and '.join(channels)}." if channels else "It follows every channel.",
        f"It is applied with the rights of the service account {spec['namespace']}/{account['name']}."
        if account
        else "It is applied with the rights of a cluster admin. --service-account names an account with fewer.",
    ]


def _approve(parts: list[_Part], user: str) -> None:
    """Whoever installs has seen this content. Each later release waits for `clubhaul approve`."""
    for part in parts:
        given = {"mode": "Manual", "approved": part.version, "digest": part.digest, "by": user}
        part.manifest["spec"]["approval"] = {key: value for key, value in given.items() if value}


def _pin_alike(parts: list[_Part]) -> None:
    """What Git says of a pinned operator must give the same on every cluster, so its dependencies are pinned too."""
    *added, own = parts
    if own.manifest["spec"]["source"]["catalog"].get("version", "").lstrip("=v ") == own.version:
        for part in added:
            part.manifest["spec"]["source"]["catalog"]["version"] = part.version


def _namespace_for(parts: list[_Part]) -> list[Object]:
    """A dependency comes first, and would create it without the labels that the operator suggests."""
    own, spec = parts[-1], parts[-1].manifest["spec"]
    if own.files is None or not parts[1:] or "install" not in spec:
        return []
    namespace = suggested_namespace(own.files, spec["namespace"])
    return [namespace] if namespace["metadata"].keys() - {"name"} else []


def _print(objects: list[Object], output: Format) -> None:
    if output is Format.json:
        say_json({"apiVersion": "v1", "kind": "List", "items": objects})
    else:
        say(dump_yaml(objects).rstrip("\n"))
    note("Nothing was changed. Commit this, or give it to `kubectl apply -f -`.")


def _waited(parts: list[_Part], previews: Previews, version: str, seconds: float | None) -> Outcome:
    own, name = parts[-1], parts[-1].choice.name
    namespace, bundle = own.manifest["spec"]["namespace"], own.choice.bundle
    assert bundle
    installs = [
        {"name": p.choice.name, "version": p.version, "digest": p.digest or None}
        | {"changes": p.changes and p.changes.to_object()}
        for p in parts
    ]
    facts: Object = {"namespace": namespace, "version": version, "installs": installs, "example": None}
    if seconds is None:
        return Outcome(name, f"{name} is created. `clubhaul status {name} --watch` follows it.", facts=facts)
    step = until_ready(name, version, seconds)
    if step.state != "done":
        rest = f"The extension stays, and Clubhaul goes on when it can. `clubhaul uninstall {name}` removes it."
        return Outcome(name, problem=f"{name} is not ready. {step.message_for(name)}\n{rest}", facts=facts)
    done = f"{name} {step.version} is ready in the namespace {namespace}."
    if example := example_in(previews.annotations(bundle, own.choice.catalog), traits_of(bundle).apis):
        watched = own.choice.watch or want_of(as_extension(own.manifest), {}).watch
        options = (("--kubeconfig", KUBECONFIG.get()), ("--context", CONTEXT.get()))
        context = [word for option in options if option[1] for word in option]
        command = shlex.join(["kubectl", *context, "create", "-n", [*watched, namespace][0], "-f", "-"])
        done += f" To try it:\n\n{command} <<'EOF'\n{dump_yaml([example])}EOF"
    return Outcome(
        name, done, facts=facts | {"version": step.version, "example": example}, notes=asyncio.run(notes_of(name))
    )

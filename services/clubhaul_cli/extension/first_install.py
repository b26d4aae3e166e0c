"""What a first install would bring, dependencies included, before any extension exists."""

import asyncio

from clubhaul.api import ClusterExtension
from clubhaul.api.rollout import Changes
from clubhaul.documents import Object
from clubhaul.errors import InputError
from clubhaul.install.diff import changes_between
from clubhaul.resolve import Choice, Facts, decide
from clubhaul_cli.extension.cluster_state import read_state
from clubhaul_cli.extension.default_channel import on_default_channels
from clubhaul_cli.extension.diff import say_changes
from clubhaul_cli.extension.manifests import manifests_for
from clubhaul_cli.extension.plan_inputs import from_files, in_full, onto_cluster, read_asked
from clubhaul_cli.extension.preview import Previews, digest_of_files, rendered
from clubhaul_cli.output import Format, say, say_json


def show_install(wanted: str, namespace: str, catalogs: list[str] | None, output: Format) -> int:
    asked = read_asked([wanted], (), namespace)
    written = set(asked.manifests)
    if catalogs:
        request, snapshots = from_files(catalogs, (), asked, {}, Facts())
    else:
        state = asyncio.run(read_state())
        request, snapshots = onto_cluster(state.request, asked, Facts()), state.snapshots
        written |= set(state.extensions)
    request = on_default_channels(request, snapshots, written)
    decision, names = decide(in_full(request), snapshots), [want.key for want in asked.wants]
    choices: list[Choice] = []
    for name in names:
        choice = decision.choice(name)
        if choice and choice.action == "refuse":
            raise InputError(choice.reason)
        if choice and choice.action == "install":
            choices.append(choice)
            names += [provider for provider in choice.providers if provider not in names]
    if not choices:
        raise InputError(f"{wanted} leaves nothing to install. See an upgrade with `clubhaul diff NAME`.")
    manifests = {m["metadata"]["name"]: m for m in manifests_for(decision, request, snapshots, asked.manifests)}
    reviewed = [(choice, *_review(choice, manifests[choice.name], Previews(request, catalogs))) for choice in choices]
    if output is Format.json:
        say_json({"installs": [_as_json(*review) for review in reviewed]})
        return 1
    for place, (choice, digest, changes) in enumerate(reviewed):
        assert choice.bundle
        say("\n" * bool(place) + f"Nothing installed -> {choice.bundle.name}\nContent {digest}")
        say_changes(changes)
        approval = f'{{mode: Manual, approved: "{choice.bundle.version}", digest: "{digest}"}}'
        say(f"\nTo install this content and no other, give {choice.name} the spec.approval {approval}")
    return 1


def _review(choice: Choice, manifest: Object, previews: Previews) -> tuple[str, Changes]:
    assert choice.bundle
    files = previews.files(choice.bundle, choice.catalog)
    objects, patched, _ = rendered(files, choice.bundle, ClusterExtension.model_validate(manifest), choice.watch)
    return digest_of_files(files), changes_between([], objects, patched)


def _as_json(choice: Choice, digest: str, changes: Changes) -> Object:
    assert choice.bundle
    about_it = {"name": choice.name, "bundle": choice.bundle.name, "version": choice.bundle.version}
    return about_it | {"digest": digest, "changes": changes.to_object()}

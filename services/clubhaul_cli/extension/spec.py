"""Commands that steer an extension do nothing but edit its spec, so the same can be done through Git."""

from clubhaul.api import ClusterExtension
from clubhaul.cluster.rollback import rollback_to
from clubhaul.documents import Object, dump_yaml
from clubhaul.errors import InputError
from clubhaul.install.spec import appliers_of, apply_merge_patch, merge_patch
from clubhaul.kube import Kube, KubeError, Ref
from clubhaul_cli.connect.cluster import open_kube, read_extension, system_namespace
from clubhaul_cli.output import Format, note, say, say_json, say_result


async def edit_spec(
    kube: Kube, extension: ClusterExtension, spec: Object, done: str, *, dry_run: bool, output: Format
) -> None:
    """Merge `spec` into the extension's, or with `dry_run` only print it."""
    if dry_run:
        say_edit(extension.name, spec, output)
        return
    await write_edit(kube, extension, spec)
    say_result(output, {"name": extension.name, "patch": {"spec": spec}, "applied": True}, done)


async def write_edit(kube: Kube, extension: ClusterExtension, spec: Object) -> None:
    # A generation cannot be a precondition, and the resource version also moves with every status write.
    for _ in range(5):
        current = await kube.get(ref := Ref.to(ClusterExtension, extension.name))
        if current is None or _identity(ClusterExtension.model_validate(current)) != _identity(extension):
            raise InputError(f"Someone changed {extension.name} meanwhile. Look at it again, then repeat this.")
        try:
            fields = {"/metadata/resourceVersion": current["metadata"]["resourceVersion"]}
            fields["/spec"] = apply_merge_patch(current["spec"], spec)
            await kube.patch(ref, [{"op": "replace", "path": path, "value": value} for path, value in fields.items()])
            break
        except KubeError as error:
            if error.status != 409:
                raise
    else:
        raise InputError(f"{extension.name} keeps changing, so it was not edited. Try again.")
    for manager in appliers_of(extension, spec):
        note(
            f"warning: {manager} applies a field that this has changed, so its next apply will conflict or undo it. "
            "Make the same change in Git; --dry-run prints it."
        )


def say_edit(name: str, spec: Object, output: Format) -> None:
    if output is Format.json:
        say_json({"name": name, "patch": {"spec": spec}, "applied": False})
    else:
        say(dump_yaml([{"spec": spec}]).rstrip())
        note("Nothing was changed. Merge this into the extension, where null removes a field.")


async def set_paused(name: str, paused: bool, *, dry_run: bool, output: Format) -> None:
    async with open_kube() as kube:
        done = f"{name} is {'paused' if paused else 'resumed'}."
        await edit_spec(
            kube, await read_extension(kube, name), {"paused": paused}, done, dry_run=dry_run, output=output
        )


def _identity(extension: ClusterExtension) -> tuple[str, int]:
    return extension.metadata.uid, extension.metadata.generation


async def roll_back(name: str, to: str | None, *, dry_run: bool, output: Format) -> None:
    async with open_kube() as kube:
        extension = await read_extension(kube, name)
        spec, (revision, rollback) = extension.spec, await rollback_to(kube, system_namespace(), extension, to)
        done = f"{name} goes back to {revision.name}, as in revision {revision.number}."
        if rollback.instead_of:
            done += " Its configuration is that revision's until you edit it."
        if rollback.values:
            done += " What it takes from valuesFrom is that revision's, until those values change."
        if rollback.avoid:
            done += f" It avoids {', '.join(rollback.avoid)} until `clubhaul rollback {name} --lift`."
        if spec.paused:
            done += f" It is paused, so nothing happens until `clubhaul resume {name}`."
        edit = merge_patch(spec.rollback and spec.rollback.to_object(), rollback.to_object())
        await edit_spec(kube, extension, {"rollback": edit}, done, dry_run=dry_run, output=output)


async def lift_rollback(name: str, *, dry_run: bool, output: Format) -> None:
    async with open_kube() as kube:
        extension = await read_extension(kube, name)
        done = f"{name} follows its spec again." if extension.spec.rollback else f"{name} has no rollback to lift."
        await edit_spec(kube, extension, {"rollback": None}, done, dry_run=dry_run, output=output)

"""Approve a pivot: its version, the content that was reviewed, and who says so."""

from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from clubhaul.api import ClusterExtension
from clubhaul.api.rollout import Pending
from clubhaul.digests import digest_of, short
from clubhaul.documents import Object
from clubhaul.errors import InputError
from clubhaul.install.plan import in_full
from clubhaul.kube import Kube
from clubhaul.kube.wait import wait_for
from clubhaul.local.cache import cache_folder
from clubhaul.resolve import decide
from clubhaul.resolve.change_control import names
from clubhaul_cli.connect.cluster import open_kube, read_extension
from clubhaul_cli.extension.cluster_state import read_cluster_state
from clubhaul_cli.extension.spec import edit_spec
from clubhaul_cli.output import Format, note

_SETTLE_SECONDS = 15
_SHORTEST_DIGEST = 12


async def approve(
    name: str, target: str, dry_run: bool, output: Format, *, digest: str = "", override: str | None = None
) -> None:
    # Messages show the option with this placeholder.
    if override is not None and override.strip() in ("", "REASON"):
        raise InputError("--override needs a reason, which goes on record. Say why this cannot wait.")
    async with open_kube() as kube:
        extension = await wait_for(lambda: read_extension(kube, name), _is_settled, _SETTLE_SECONDS)
        approval, pending = extension.spec.approval, extension.status.pending
        if (
            not override
            and approval.mode != "Manual"
            and not (pending and pending.waiting_for in ("Approval", "Operands"))
        ):
            held = pending and pending.waiting_for in ("Policy", "Freeze", "Window")
            advice = pending.message if pending and held else "Set spec.approval.mode to Manual if it should."
            raise InputError(f"{name} needs no approval. {advice}")
        shown = await _first_hop(extension, target)
        content = _reviewed(extension, shown, digest, named=bool(target))
        if shown and not target:
            target = shown.target.version if extension.spec.source.catalog else shown.target.bundle
        # Whatever applies a manifest from Git is not the person who wrote it.
        edit: Object = {"approved": target, "digest": content, "by": "" if dry_run else await caller(kube)}
        if override or approval.override:
            edit["override"] = {"version": target, "reason": override} if override else None
        if not content:
            note(f"No content of {target} is there to review yet, so this approves its version only.")
        done = f"{name} is approved for {target}, by {edit['by']}."
        done += f" The content of {shown.target.name} must be {short(content)}." if shown and content else ""
        await edit_spec(kube, extension, {"approval": edit}, done, dry_run=dry_run, output=output)
        if not dry_run:
            _forget_review(extension)


def _is_settled(extension: ClusterExtension) -> bool:
    """Just after a change, what is pending is not yet decided, or not yet unpacked."""
    decided, status = extension.decided, extension.status
    if not decided or (status.pending and not status.pending.digest):
        return False
    holder = status.pending or status.running
    return decided.refused or not decided.target or bool(holder and holder.target.bundle == decided.target.bundle)


async def _first_hop(extension: ClusterExtension, target: str) -> Pending | None:
    """The pending pivot, if the way to `target` begins with it. Refuses a target that no way leads to."""
    name, pending, resolution = extension.name, extension.status.pending, extension.status.resolution
    if not target and pending is None:
        raise InputError(f"No pivot of {name} is pending. Name a version that `clubhaul explain {name}` holds back.")
    if pending and (not target or pending.target.is_named(target) or (resolution and target in resolution.then)):
        return pending
    if (first := await _would_start_with(name, target)) is None:
        waiting = f"{pending.target.name} is pending" if pending else "No pivot is pending"
        raise InputError(
            f"{target[:256]!r} is no release that {name} can move to. {waiting}. Name one exact version or Bundle."
        )
    return pending if pending and pending.target.is_named(first) else None


async def _would_start_with(name: str, target: str) -> str | None:
    """Ask the resolver's own function, as if nothing but the approval were missing."""

    state = await read_cluster_state()
    request = in_full(state.request)
    wants = (
        replace(want, approved=target, urgent=target, young={}, paused=False) if want.key == name else want
        for want in request.wants
    )
    choice = decide(replace(request, wants=tuple(wants)), state.snapshots).choice(name)
    if not choice or not choice.bundle or choice.action == "refuse":
        return None
    ahead = choice.urgent or target in choice.then or (choice.action == "install" and names(target, choice.bundle))
    return choice.bundle.name if ahead else None


def _reviewed(extension: ClusterExtension, shown: Pending | None, given: str, *, named: bool) -> str | None:
    """The digest to approve."""
    name, content, review = extension.name, shown.digest if shown else None, _recall_review(extension)
    again = f"Review it with `clubhaul diff {name}`, and approve again."
    if given:
        if len(start := given.removeprefix("sha256:")) < _SHORTEST_DIGEST:
            raise InputError(f"--digest {given} is too short. Give at least {_SHORTEST_DIGEST} of its characters.")
        if not content or not content.startswith(f"sha256:{start}"):
            raise InputError(f"The pending content of {name} is {content or 'not known'}, and not {given}. {again}")
    elif shown and not content and not named:
        raise InputError(f"{shown.message} To approve its version unseen, name it.")
    elif (
        shown
        and content
        and review
        and review.digest != content
        and (not named or shown.target.is_named(review.version))
    ):
        raise InputError(
            f"You were shown {review.version} with the content {short(review.digest)}, and now "
            f"{shown.target.version} is pending with {short(content)}. {again}"
        )
    return content


async def caller(kube: Kube) -> str:
    review = await kube.call(
        "POST",
        "/apis/authentication.k8s.io/v1/selfsubjectreviews",
        {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"},
    )
    return str(review["status"]["userInfo"]["username"])


class Review(msgspec.Struct):
    """What `diff` last showed this user, so that `approve` accepts that and nothing else."""

    # The digest of the content that was installed at the time. Once that has changed, the review is over.
    installed: str
    version: str
    digest: str


def remember_review(extension: ClusterExtension) -> None:
    if (pending := extension.status.pending) and pending.digest:
        with suppress(OSError):
            review = Review(_installed(extension), pending.target.version, pending.digest)
            _review_file(extension).write_bytes(msgspec.json.encode(review))


def _recall_review(extension: ClusterExtension) -> Review | None:
    with suppress(OSError, msgspec.DecodeError):
        review = msgspec.json.decode(_review_file(extension).read_bytes(), type=Review)
        return review if review.installed == _installed(extension) else None
    return None


def _forget_review(extension: ClusterExtension) -> None:
    with suppress(OSError):
        _review_file(extension).unlink()


def _installed(extension: ClusterExtension) -> str:
    return extension.status.install.digest if extension.status.install else ""


def _review_file(extension: ClusterExtension) -> Path:
    return cache_folder("reviews") / short(digest_of(extension.metadata.uid), 32)

"""Print the uses of images, of one cluster or of several side by side."""

import asyncio
from collections import defaultdict
from pathlib import Path

import msgspec
import typer

from clubhaul.api import ClusterExtension
from clubhaul.audit.state import walk
from clubhaul.cluster.images import Starts, Survey, Use, fill_in, narrowed, survey_present
from clubhaul.documents import Object
from clubhaul.documents.times import parse_end
from clubhaul.errors import ClubhaulError, InputError
from clubhaul_cli.arguments import Archives
from clubhaul_cli.connect.cluster import open_bus, open_kube, system_namespace
from clubhaul_cli.connect.context_options import several_contexts
from clubhaul_cli.connect.contexts import read_contexts, say_side_by_side
from clubhaul_cli.connect.history import doubts_of, open_history
from clubhaul_cli.output import TERMINAL, Format, note, say, say_json, say_table

# Each cluster's revisions, or its whole history, are read.
_SECONDS = 60


def show_images(question: str, at: str | None, export: Path | None, archives: Archives, output: Format) -> None:
    contexts = several_contexts().names
    if at is not None:
        parse_end(at, "--at")
    if contexts and (export or archives):
        raise InputError("--from and --archive hold one cluster's history, so they cannot go with several contexts.")

    async def read() -> Survey:
        if at or export or archives:
            return narrowed(await _survey_past(at, export, archives), question)
        async with open_kube() as kube:
            return narrowed(await survey_present(kube, system_namespace()), question)

    if contexts:
        answers = asyncio.run(read_contexts(contexts, read, _SECONDS))
        surveys, failed = {f"{name}: ": survey for name, survey in answers.read.items()}, bool(answers.failed)
        if output == Format.json:
            say_json(answers.to_object(msgspec.to_builtins))
        else:
            say_side_by_side("IMAGE", answers, _cells)
        answers.note_failures()
    else:
        surveys, failed = {"": asyncio.run(read())}, False
        if question and not (at or export or archives):
            _find_nearest(surveys[""], question)
        if output == Format.json:
            say_json(surveys[""])
        else:
            _say_uses(surveys[""], question)
    for prefix, survey in surveys.items():
        for line in survey.warnings:
            note(f"warning: {prefix}{line}")
        for name, why in survey.unknown.items():
            note(f"error: {prefix}{name}: {why}")
    # A question that is half answered must not pass for a no.
    if failed or any(survey.unknown for survey in surveys.values()):
        raise typer.Exit(2)
    raise typer.Exit(1 if question and not any(survey.images for survey in surveys.values()) else 0)


def _say_uses(survey: Survey, question: str) -> None:
    if not survey.images:
        say(f"No extension is known to run or name {question or 'an image'}.")
        return
    rows = [
        (use.extension, use.version, use.use, " ".join([use.image, *use.digests, *_pods(use)])) for use in survey.images
    ]
    say_table(("EXTENSION", "VERSION", "USE", "IMAGE"), rows)
    if survey.nearest:
        say()
    for name, version in survey.nearest.items():
        if version:
            advice = f"See `clubhaul upgrade {name} --version {version} --dry-run`."
            say(f"{name} {version} is the nearest release without it. {advice}")
        else:
            say(f"No release that {name} can move to is without it.")


def _pods(use: Use) -> list[str]:
    more = f" and {len(use.pods) - 3} more" if use.pods[3:] else ""
    return [f"({use.owner}: {', '.join(pod.partition('/')[2] for pod in use.pods[:3])}{more})"] if use.owner else []


def _find_nearest(survey: Survey, question: str) -> None:
    """Where only a custom resource's pods have the image, no release says anything about it."""
    from clubhaul.cluster.values import read_values
    from clubhaul.local.fixes import nearest_without
    from clubhaul.local.preview import Previews
    from clubhaul_cli.extension.cluster_state import read_cluster_state

    async def values(extension: ClusterExtension) -> Object:
        async with open_kube() as kube:
            return await read_values(kube, extension.spec)

    if not (names := dict.fromkeys(use.extension for use in survey.images if not use.owner)):
        return
    try:
        state = asyncio.run(read_cluster_state())
    except ClubhaulError as error:
        survey.warnings.append(f"The nearest releases without it are not known: {error}")
        return
    previews, images = Previews(state.request, None, open_bus, TERMINAL), {use.image for use in survey.images}
    for want in (want for want in state.request.wants if want.key in names and want.bundles is None):
        try:
            given = asyncio.run(values(state.extensions[want.key]))
            survey.nearest[want.key] = nearest_without(want.key, question, images, state, previews, given)
        except ClubhaulError as error:
            survey.warnings.append(f"The nearest release of {want.key} without it is not known: {error}")


def _cells(survey: Survey) -> dict[str, str]:
    users = defaultdict(list)
    for use in survey.images:
        users[use.image].append(f"{use.extension} {use.version}" + f" ({use.use})" * (use.use != "run"))
    return {image: ", ".join(found) for image, found in users.items()}


async def _survey_past(time: str | None, export: Path | None, archives: Archives) -> Survey:
    async with open_history(export, archives) as history:
        at = None if time is None else parse_end(time, "--at", history.ended)
        span = await walk(history, at, (starts := Starts()).add)
        survey = starts.survey()
        survey.warnings += [*span.caveats(at), *(await doubts_of(history))[0]]
    if at and not export:
        try:
            async with open_kube() as kube:
                await fill_in(kube, system_namespace(), survey, at, span.first)
        except ClubhaulError as error:
            survey.warnings.append(f"The cluster was not asked for what the history lacks: {error}")
    return survey

"""Look after a cluster as a whole."""

import asyncio
import textwrap
from pathlib import Path
from typing import Annotated

import typer

from clubhaul.documents import Object
from clubhaul.errors import InputError
from clubhaul_cli.arguments import Archives, Extension, From
from clubhaul_cli.commands import command
from clubhaul_cli.output import TERMINAL, Format, Output, Syntax, note, say, say_json, say_objects


@command("doctor")
def doctor_command(
    output: Output = Format.text,
    policy: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Only say what here would fail under these SourcePolicies.")
    ] = None,
    archive: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a zip for whoever helps you, with secrets left out.")
    ] = None,
) -> None:
    """Check an installation and say what to mend. Exits 1 when something is at fault.

    Examples:
      clubhaul doctor
      clubhaul doctor --archive support.zip
    """
    from clubhaul.doctor import examine
    from clubhaul.doctor.cluster import Finding, try_policies
    from clubhaul.doctor.support_archive import write_archive
    from clubhaul.kube import Kube
    from clubhaul_cli.connect.cluster import open_bus, system_namespace
    from clubhaul_cli.source_policies import judge, read_policies

    async def check() -> list[Finding]:
        # A cluster that does not answer is a finding too.
        async with Kube.connect("" if tried else "clubhaul-doctor") as kube:
            if tried:
                return await try_policies(kube, tried, judge)
            return await examine(kube, open_bus, system_namespace())

    if archive and archive.exists():
        raise InputError(f"{archive} exists. Choose another file.")
    tried = read_policies(policy) if policy else []
    findings = asyncio.run(check())
    healthy = all(finding.state != "fault" for finding in findings)
    if output == Format.json:
        say_json({"ok": healthy, "findings": findings})
    else:
        for finding in findings:
            text = "\n".join(filter(None, (finding.message, finding.mend)))
            say(f"{finding.state:8} {finding.check:16} {textwrap.indent(text, ' ' * 26).lstrip()}")
    if archive:
        for gap in asyncio.run(write_archive(archive, findings, open_bus, system_namespace())):
            note(f"warning: The archive lacks {gap}")
        note(f"Wrote {archive}. It has no Secrets and no configuration values. It does name users, hosts and images.")
    raise typer.Exit(0 if healthy else 1)


@command("adopt")
def adopt_command(
    subscriptions: Annotated[
        list[str] | None, typer.Argument(help="Subscriptions, as NAME or NAMESPACE/NAME. Without any, all of them.")
    ] = None,
    namespace: Annotated[str, typer.Option("--namespace", "-n", help="Look in this namespace only.")] = "",
    helm: Annotated[
        str, typer.Option(metavar="NAMESPACE/RELEASE", help="This Helm release. A catalog must offer its chart.")
    ] = "",
    olm_v1: Annotated[str, typer.Option(metavar="NAME", help="This ClusterExtension of OLM v1.")] = "",
    name: Annotated[str, typer.Option(help="With --helm or --olm-v1, another name for the extension.")] = "",
    service_account: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="With those, the account whose rights apply it. Empty for the applier's."),
    ] = None,
    apply: Annotated[
        bool, typer.Option("--apply", help="Take the operators over, and wait until that is done.")
    ] = False,
    everything: Annotated[
        bool, typer.Option("--all", help="Let --apply take Subscriptions that are not named.")
    ] = False,
    timeout: Annotated[float, typer.Option(min=0, help="How many seconds --apply waits.")] = 600,
    output: Output = Format.text,
) -> None:
    """Take operators over from OLM v0, OLM v1 or Helm, or print what they would become.

    Examples:
      clubhaul adopt   # print what every Subscription would become
      clubhaul adopt operators/cert-manager --apply
      clubhaul adopt --helm keda/keda --apply
      clubhaul adopt --olm-v1 kube-green --apply
    """
    from clubhaul.cluster.olm_v0 import Plan, adopt
    from clubhaul_cli.connect.cluster import open_kube

    if helm and (subscriptions or namespace or everything):
        raise InputError("--helm takes one release, as NAMESPACE/RELEASE. Leave out Subscriptions, -n and --all.")
    if olm_v1 and (subscriptions or namespace or everything or helm):
        raise InputError("--olm-v1 takes one ClusterExtension. Leave out Subscriptions, -n, --all and --helm.")
    if helm or olm_v1:
        from clubhaul.takeover.marks import Source
        from clubhaul_cli.extension import adopt as one
        from clubhaul_cli.extension import adopt_helm, adopt_olm_v1

        asked = one.Asked(Source("Helm", helm) if helm else Source("OLM v1", olm_v1), name, service_account)
        begin = adopt_helm.begin if helm else adopt_olm_v1.begin
        raise typer.Exit(one.adopt(asked, begin, timeout if apply else None, output))
    if name or service_account is not None:
        raise InputError("--name and --service-account go with --helm or --olm-v1. Add one, or leave them out.")
    if apply and not subscriptions and not everything:
        raise InputError("--apply needs to know what to take over. Name the Subscriptions, or add --all.")

    async def run() -> Plan:
        async with open_kube() as kube:
            return await adopt(kube, subscriptions or [], namespace, timeout if apply else None, TERMINAL)

    plan = asyncio.run(run())
    if not apply:
        say_objects(plan.resources, output)
    elif output is Format.json:
        say_json({"adopted": plan.adopted, "problems": plan.problems})
    else:
        for subscription, extension in plan.adopted.items():
            say(f"{subscription} is now the extension {extension}.")
    for subscription, problem in plan.problems.items():
        note(f"The Subscription {subscription} {'is not' if apply else 'cannot be'} taken over. {problem}")
    raise typer.Exit(1 if plan.problems else 0)


@command("export")
def export_command(
    extensions: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help="Only these extensions, and what they need.")
    ] = None,
    pin: Annotated[bool, typer.Option("--pin", help="Name the very versions and content that run here.")] = False,
    policies: Annotated[bool, typer.Option("--policies", help="Add the ExtensionPolicies and SourcePolicies.")] = False,
    api: Annotated[str, typer.Option(metavar="OLM|Own", help="The chart value `api` of the other cluster.")] = "",
    output: Annotated[Syntax, typer.Option("--output", "-o", help="The form of the result.")] = Syntax.yaml,
) -> None:
    """Print the extensions with their dependencies and sources, for Git or another cluster.

    Secrets and service accounts are left out, and named on stderr. `config` and patches are printed as they are.

    Examples:
      clubhaul export --pin --context staging > prod/operators.yaml
      clubhaul export --pin lantern  # promote one
      clubhaul export --pin --policies  # all that a new cluster needs
    """
    from clubhaul.api.names import api_named
    from clubhaul.export import export
    from clubhaul_cli.connect.cluster import open_bus, open_kube, read_extension, system_namespace

    async def read() -> list[Object]:
        async with open_kube() as kube:
            wanted = [await read_extension(kube, name) for name in extensions or ()]
            return await export(kube, open_bus, system_namespace(), wanted, TERMINAL, pin=pin, policies=policies)

    other = api_named(api) if api else None
    if (objects := asyncio.run(read())) or output is Syntax.json:
        say_objects(list(map(other.converted, objects)) if other else objects, output)
    else:
        note("There is nothing to export.")


@command("rbac")
def rbac_command(
    name: Extension,
    group: Annotated[list[str] | None, typer.Option(help="A group that is the team. Repeatable.")] = None,
    user: Annotated[list[str] | None, typer.Option(help="A user on the team. Repeatable.")] = None,
    output: Annotated[Syntax, typer.Option("--output", "-o", help="The form of the result.")] = Syntax.yaml,
) -> None:
    """Print the roles with which a team may see, upgrade and configure one extension, and no other.

    Exits with 1 if the extension has no service account.

    Examples:
      clubhaul rbac cert-manager --group team-a | kubectl apply -f -
    """
    from clubhaul_cli.extension.team import show_rbac

    asyncio.run(show_rbac(name, group or (), user or (), output))


@command("images", several_contexts=True)
def images_command(
    image: Annotated[str, typer.Argument(metavar="[IMAGE]", help="Part of an image's name, or a digest.")] = "",
    at: Annotated[
        str | None, typer.Option(metavar="TIME", help="Ask the history about a UTC date or time, or an age like 2d.")
    ] = None,
    export: From = None,
    output: Output = Format.text,
    archives: Archives = None,
) -> None:
    """Say which extensions run or name an image, now or at a past time.

    With IMAGE, it also finds each one's nearest release without it.
    Exits with 1 when none has IMAGE, and with 2 when the images of some extension or cluster cannot be told.

    Examples:
      clubhaul images
      clubhaul images kube-rbac-proxy --all-contexts
      clubhaul images sha256:4f0c2a91d7be --at 2026-03-01
    """
    from clubhaul_cli.images import show_images

    show_images(image, at, export, archives, output)

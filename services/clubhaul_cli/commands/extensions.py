"""Install operators, and see how they are."""

import asyncio
import re
from pathlib import Path
from typing import Annotated, Literal

import typer

from clubhaul.content import pack
from clubhaul.documents import Object
from clubhaul.errors import InputError
from clubhaul.resolve import Facts
from clubhaul.resolve.fit import Cluster
from clubhaul.resolve.support import kubernetes_of
from clubhaul_cli.arguments import (
    SYSTEM_NAMESPACE,
    Accept,
    Archives,
    BundleSource,
    Catalogs,
    Channels,
    ConfigFile,
    DryRun,
    Extension,
    From,
    Keys,
    NotedHead,
    Settings,
    SystemNamespace,
    Timeout,
    Version,
    Wait,
    Words,
    read_want,
)
from clubhaul_cli.commands import command
from clubhaul_cli.connect.context_options import several_contexts
from clubhaul_cli.output import TERMINAL, Form, Format, Output, note, say, say_json

_NAMESPACE = "Where to install. By default, the namespace that the bundle suggests, or else one called NAME."
_APPROVAL = "Manual installs what is shown, and makes each upgrade wait for `clubhaul approve`."
_POLICIES = "DeleteIfEmpty|Keep|Delete"
_CRDS = "What becomes of its CRDs. Delete also deletes all of their objects. By default, spec.uninstall.crds."


@command("install")
def install_command(
    want: Annotated[
        str, typer.Argument(metavar="WANT", help="[catalog/]package[/channel][@range]", show_default=False)
    ],
    namespace: Annotated[str, typer.Option("--namespace", "-n", help=_NAMESPACE, show_default=False)] = "",
    name: Annotated[
        str, typer.Option(help="The extension's name. By default, the package's.", show_default=False)
    ] = "",
    version: Version = None,
    channel: Channels = None,
    config: ConfigFile = None,
    settings: Settings = None,
    approval: Annotated[
        Literal["Automatic", "Manual"], typer.Option(help=_APPROVAL, case_sensitive=False, metavar="Automatic|Manual")
    ] = "Automatic",
    service_account: Annotated[str, typer.Option(help="The account that installs it.", show_default=False)] = "",
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the manifests, for Git, and change nothing.")
    ] = False,
    catalog: Annotated[
        list[str] | None, typer.Option(help="With --dry-run, a catalog file, folder or image in the cluster's place.")
    ] = None,
    wait: Wait = True,
    timeout: Timeout = 600,
    output: Output = Format.text,
) -> None:
    """Install an operator from the cluster's catalogs, and wait until it is ready.

    It first shows the dependencies, the permissions and what the pods will need. The operator is then kept upgraded,
    within the channel and range that you give, or else the package's default channel.
    Exits with 1 if it is refused or does not become ready.

    Examples:
      clubhaul install cert-manager
      clubhaul install cert-manager/stable@1.x --approval Manual
      clubhaul install my-repository/cert-manager --set crds.enabled=true
      clubhaul install cert-manager --dry-run > cert-manager.yaml
    """
    if catalog and not dry_run:
        raise InputError("A cluster installs only from its ClusterCatalogs. Add --dry-run, or leave out --catalog.")
    from clubhaul.install.spec import SpecRequest
    from clubhaul_cli.bundles import check_name, read_config
    from clubhaul_cli.extension.install import install

    wanted = read_want(want, version, channel)
    asked = SpecRequest(
        check_name(name) if name else wanted.package,
        wanted,
        namespace and check_name(namespace),
        read_config(config) if config else None,
        service_account,
        approval,
        settings or (),
    )
    raise typer.Exit(install(asked, catalog, dry_run=dry_run, seconds=timeout if wait else None, output=output))


@command("upgrade")
def upgrade_command(
    name: Extension,
    version: Version = None,
    channel: Channels = None,
    config: ConfigFile = None,
    settings: Settings = None,
    dry_run: DryRun = False,
    force: Annotated[bool, typer.Option("--force", help="Edit the spec even where a GitOps tool applies it.")] = False,
    wait: Wait = True,
    timeout: Timeout = 600,
    output: Output = Format.text,
) -> None:
    """Move an extension to another version, channel or configuration, and wait until it is ready.

    With no option, it follows the upgrade that is due. It approves nothing and passes no window. Exits with 1 if the
    upgrade is refused, has to wait, or does not become ready. --values replaces the whole of config.inline, and --set
    alone changes only what it names.

    Examples:
      clubhaul upgrade cert-manager --version 1.16.x
      clubhaul upgrade cert-manager --set replicaCount=2
      clubhaul upgrade cert-manager --channel candidate --dry-run
    """
    from clubhaul.install.spec import SpecRequest
    from clubhaul_cli.bundles import read_config
    from clubhaul_cli.extension.upgrade import upgrade

    wanted = read_want(name, version, channel)
    asked = SpecRequest(wanted.package, wanted, config=read_config(config) if config else None, settings=settings or ())
    raise typer.Exit(upgrade(asked, dry_run=dry_run, force=force, seconds=timeout if wait else None, output=output))


@command("uninstall")
def uninstall_command(
    name: Extension,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    crds: Annotated[
        Literal["DeleteIfEmpty", "Keep", "Delete"] | None,
        typer.Option(help=_CRDS, case_sensitive=False, metavar=_POLICIES),
    ] = None,
    no_hooks: Annotated[bool, typer.Option("--no-hooks", help="Do not run a chart's delete hooks.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be deleted and kept.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Delete it even if a GitOps tool applies it.")] = False,
    wait: Wait = True,
    timeout: Timeout = 600,
    output: Output = Format.text,
) -> None:
    """Remove an operator, after saying what will be kept and asking.

    Your custom resources, its volumes, its namespace and its dependencies stay. Exits with 1 if it is not removed.

    Examples:
      clubhaul uninstall cert-manager
      clubhaul uninstall cert-manager --crds Keep --yes
    """
    from clubhaul_cli.extension.uninstall import uninstall

    seconds = timeout if wait else None
    asked = ({"crds": crds} if crds else {}) | ({"hooks": "Skip"} if no_hooks else {})
    raise typer.Exit(uninstall(name, asked, yes=yes, dry_run=dry_run, force=force, seconds=seconds, output=output))


@command("status", several_contexts=True)
def status_command(
    apis: Annotated[bool, typer.Option("--apis", help="Show who serves which API in which namespaces.")] = False,
    output: Output = Format.text,
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Go on, and print each change as it comes.")] = False,
    extensions: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="Only these extensions.")] = None,
) -> None:
    """Show the cluster's extensions and catalogs, and what needs a person.

    With several contexts, versions are shown side by side, and it exits with 1 when one cannot be read.

    Examples:
      clubhaul status
      clubhaul status cert-manager --watch
      clubhaul status --context staging --context prod
      clubhaul status --all-contexts -o json
    """
    if apis and extensions:
        raise InputError("--apis shows the whole cluster. Leave out the names.")
    if watch:
        if apis or several_contexts().names:
            raise InputError("--watch follows the extensions of one cluster. Leave out --apis, and give one context.")
        from clubhaul_cli.extension.status import watch_status

        watch_status(output, extensions or ())
        return
    from clubhaul_cli.extension.status import show_status

    show_status(apis, output, extensions or ())


@command("explain")
def explain_command(
    name: Annotated[str, typer.Argument(help="A ClusterExtension.")], output: Output = Format.text
) -> None:
    """Say why an extension has the bundle that it has, or why it has none.

    Examples:
      clubhaul explain cert-manager
    """
    from clubhaul_cli.extension.explanation import explain

    explain(name, output)


@command("plan", several_contexts=True)
def plan_command(
    wants: Annotated[
        list[str] | None,
        typer.Argument(metavar="WANT...", help="package[/channel][@range], or a file of ClusterExtensions."),
    ] = None,
    catalog: Annotated[
        list[str] | None,
        typer.Option(help="A catalog file, folder or image. Repeatable. Without it, the cluster is read."),
    ] = None,
    priority: Annotated[list[int] | None, typer.Option(help="The priority of each --catalog, in order.")] = None,
    file: Annotated[
        list[Path] | None, typer.Option("--file", "-f", help="A file or folder of ClusterExtensions. Repeatable.")
    ] = None,
    installed: Annotated[
        list[str] | None, typer.Option(metavar="PKG=VERSION", help="What is installed. Repeatable.")
    ] = None,
    kube_version: Annotated[
        str | None, typer.Option(help="Plan for this Kubernetes, and list what would not fit it.")
    ] = None,
    platform: Annotated[list[str] | None, typer.Option(metavar="OS/ARCH", help="Of the nodes. Repeatable.")] = None,
    namespace: Annotated[
        str, typer.Option("--namespace", "-n", help="Where each WANT would be installed. By default, one of its name.")
    ] = "",
    output: Annotated[Form, typer.Option("--output", "-o", help="yaml prints the ClusterExtensions.")] = Form.text,
    openshift_version: Annotated[str | None, typer.Option(help="The same, for a version of OpenShift.")] = None,
) -> None:
    """Show what would be installed or upgraded next, and why. Nothing is changed.

    Exits with 1 when a want is refused, or an installed extension would not fit --kube-version.

    Examples:
      clubhaul plan lantern/stable@1.x
      clubhaul plan --kube-version 1.36 --all-contexts  # may I upgrade Kubernetes?
      clubhaul plan --catalog catalog.yaml mast --installed sail=2.0.0
    """
    from clubhaul.install.plan import make_plan
    from clubhaul_cli.extension.plan import (
        compare_plans,
        from_files,
        plan_on_cluster,
        read_asked,
        read_installed,
        show_plan,
    )

    asked, contexts = read_asked(wants or (), file or (), namespace), several_contexts().names
    if odd := [name for name in platform or () if not re.fullmatch(r"\w+/\w+", name)]:
        raise InputError(f"--platform {odd[0]} is not OS/ARCH. Write it like linux/arm64.")
    if kube_version and openshift_version:
        raise InputError("Give --kube-version or --openshift-version. Each tells the other.")
    if contexts and (catalog or output is Form.yaml):
        raise InputError(f"{'--catalog' if catalog else '-o yaml'} cannot go with several contexts. Leave one out.")
    kube_version = kubernetes_of(openshift_version) if openshift_version else kube_version
    facts = Cluster(Facts(kube_version, platforms=tuple(platform or ()))).facts
    if catalog:
        if not asked.wants and not installed:
            raise InputError("There is nothing to plan. Name a WANT, like etcd/stable@1.x, or a file.")
        request, snapshots = from_files(catalog, priority or (), asked, read_installed(installed or ()), facts)
        plan = make_plan(request, snapshots, asked.manifests, {} if kube_version else None)
    elif installed or priority:
        raise InputError("--installed and --priority go with --catalog. Without it, the cluster says both.")
    elif contexts:
        raise typer.Exit(0 if asyncio.run(compare_plans(contexts, asked, facts, as_json=output is Form.json)) else 1)
    else:
        plan = asyncio.run(plan_on_cluster(asked, facts))
    show_plan(plan, output)
    raise typer.Exit(0 if plan.ok else 1)


@command("ui", several_contexts=True)
def ui_command(
    port: Annotated[int, typer.Option(min=0, max=65535, help="The loopback port. Default: a free one.")] = 0,
    export: From = None,
    archives: Archives = None,
    keys: Keys = None,
    head: NotedHead = None,
    accept: Accept = None,
) -> None:
    """Serve a read-only page of what needs you, the catalogs and the history, and print its address.

    It verifies the history as `audit verify` does. With several contexts, it also shows their versions side by side.

    Examples:
      clubhaul ui
      clubhaul ui --all-contexts --port 8080
      clubhaul ui --archive archives --key audit.pem
      clubhaul ui --from history.zip
    """
    from clubhaul_cli.ui.server import serve_page

    asyncio.run(serve_page(port, export, archives, keys or [], head, accept))


@command("run")
def run_command(
    name: Annotated[str, typer.Argument(help="The extension to create or update.")],
    folder: BundleSource,
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", help="Where to install. By default, one called NAME.")
    ] = None,
    config: ConfigFile = None,
    service_account: Annotated[str | None, typer.Option(help="The account that installs it.")] = None,
    wait: Annotated[bool, typer.Option(help="Wait until the extension is ready.")] = True,
    timeout: Annotated[float, typer.Option(min=1, help="How many seconds to wait at most.")] = 900,
    system_namespace: SystemNamespace = SYSTEM_NAMESPACE,
    output: Output = Format.text,
    catalog: Catalogs = None,
    dry_run: DryRun = False,
) -> None:
    """Upload a bundle and install it. Run it again to pivot to what the folder then holds.

    Exits with 1 if the extension does not become ready.

    Examples:
      clubhaul run lantern ./bundle
      clubhaul run lantern ./chart --namespace lantern --config values.yaml
    """
    from clubhaul.cluster.run import Run, submit
    from clubhaul.kube.wait import follow, read_progress
    from clubhaul_cli.bundles import check_name, open_source, read_config
    from clubhaul_cli.connect.cluster import open_kube
    from clubhaul_cli.extension.spec import say_edit
    from clubhaul_cli.extension.waiting import show_progress

    spec: Object = {"namespace": check_name(namespace)} if namespace else {}
    if config:
        spec["config"] = {"configType": "Inline", "inline": read_config(config)}
    if service_account:
        spec["serviceAccount"] = {"name": service_account}
    files = open_source(folder, catalog).files

    run = Run(check_name(name), files, pack(files.root, files, None), spec, check_name(system_namespace))
    if dry_run:
        say_edit(name, spec | {"source": run.source}, output)
        note(f"The Bundle {run.bundle} is not uploaded. `clubhaul bundle pack` prints one that Git can hold.")
        return

    async def attempt() -> tuple[bool, str | None]:
        try:
            async with asyncio.timeout(timeout), open_kube() as kube:
                changed = await submit(kube, run, TERMINAL)
                if not wait:
                    return changed, None
                last = await follow(name, lambda: read_progress(kube, name, run.bundle), show_progress)
                return changed, None if last.state == "done" else last.message_for(name)
        except TimeoutError:
            return True, f"{timeout:g} seconds have passed. See clubhaul status and the Bundle {run.bundle}."

    changed, problem = asyncio.run(attempt())
    if output is Format.json:
        say_json(
            {"ok": not problem, "changed": changed, "bundle": run.bundle, "digest": run.digest, "problem": problem}
        )
    elif problem:
        say(f"{name} is not ready: {problem}")
    elif not changed:
        say(f"{name} is unchanged, at the Bundle {run.bundle}.")
    else:
        say(f"{name} {'is ready at' if wait else 'is moving to'} the Bundle {run.bundle}.")
    raise typer.Exit(1 if problem else 0)


@command("search")
def search_command(words: Words, catalog: Catalogs = None, output: Output = Format.text) -> None:
    """Find packages to install. It is short for `catalog search`.

    Examples:
      clubhaul search postgres backup
    """
    from clubhaul_cli.catalogs import search

    search(words, catalog, output)

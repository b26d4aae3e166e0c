"""Install operators, and see how they are."""

import asyncio
from pathlib import Path
from typing import Annotated, Literal

import typer

from clubhaul.errors import InputError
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
    SystemNamespace,
    Timeout,
    Version,
    Wait,
    Words,
)
from clubhaul_cli.commands import command
from clubhaul_cli.connect.context_options import several_contexts
from clubhaul_cli.output import Form, Format, Output

_NAMESPACE = "Where to install. By default, the namespace that the bundle suggests, or else one called NAME."
_APPROVAL = "Manual installs what is shown, and makes each upgrade wait for `clubhaul approve`."
_POLICIES = "DeleteIfEmpty|Keep|Delete"
_CRDS = "What becomes of its CRDs. Delete also deletes all of their objects. By default, spec.uninstall.crds."


@command("install")
def install_command(
    want: Annotated[str, typer.Argument(metavar="WANT", help="package[/channel][@range]", show_default=False)],
    namespace: Annotated[str, typer.Option("--namespace", "-n", help=_NAMESPACE, show_default=False)] = "",
    name: Annotated[
        str, typer.Option(help="The extension's name. By default, the package's.", show_default=False)
    ] = "",
    version: Version = None,
    channel: Channels = None,
    config: ConfigFile = None,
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
      clubhaul install cert-manager --dry-run > cert-manager.yaml
    """
    if catalog and not dry_run:
        raise InputError("A cluster installs only from its ClusterCatalogs. Add --dry-run, or leave out --catalog.")
    from clubhaul_cli.bundles import check_name, read_config
    from clubhaul_cli.extension.install import install
    from clubhaul.install.spec import Wish
    from clubhaul_cli.arguments import read_want

    wanted = read_want(want, version, channel)
    wish = Wish(
        check_name(name) if name else wanted.package,
        wanted,
        namespace and check_name(namespace),
        read_config(config) if config else None,
        service_account,
        approval,
    )
    raise typer.Exit(install(wish, catalog, dry_run=dry_run, seconds=timeout if wait else None, output=output))


@command("upgrade")
def upgrade_command(
    name: Extension,
    version: Version = None,
    channel: Channels = None,
    config: ConfigFile = None,
    dry_run: DryRun = False,
    force: Annotated[bool, typer.Option("--force", help="Edit the spec even where a GitOps tool applies it.")] = False,
    wait: Wait = True,
    timeout: Timeout = 600,
    output: Output = Format.text,
) -> None:
    """Move an extension to another version, channel or configuration, and wait until it is ready.

    With no option, it follows the upgrade that is due. It approves nothing and passes no window. Exits with 1 if the
    upgrade is refused, has to wait, or does not become ready.

    Examples:
      clubhaul upgrade cert-manager --version 1.16.x
      clubhaul upgrade cert-manager --channel candidate --dry-run
    """
    from clubhaul_cli.bundles import read_config
    from clubhaul_cli.extension.upgrade import upgrade
    from clubhaul.install.spec import Wish
    from clubhaul_cli.arguments import read_want

    wanted = read_want(name, version, channel)
    wish = Wish(wanted.package, wanted, config=read_config(config) if config else None)
    raise typer.Exit(upgrade(wish, dry_run=dry_run, force=force, seconds=timeout if wait else None, output=output))


@command("uninstall")
def uninstall_command(
    name: Extension,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    crds: Annotated[
        Literal["DeleteIfEmpty", "Keep", "Delete"] | None,
        typer.Option(help=_CRDS, case_sensitive=False, metavar=_POLICIES),
    ] = None,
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
    raise typer.Exit(uninstall(name, crds=crds, yes=yes, dry_run=dry_run, force=force, seconds=seconds, output=output))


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
    from clubhaul_cli.extension.plan import plan

    plan(
        wants,
        catalog=catalog,
        priority=priority,
        file=file,
        installed=installed,
        kube_version=kube_version,
        platform=platform,
        namespace=namespace,
        output=output,
        openshift_version=openshift_version,
    )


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
    from clubhaul.cluster.run import run_folder

    run_folder(
        name,
        folder=folder,
        namespace=namespace,
        config=config,
        service_account=service_account,
        wait=wait,
        timeout=timeout,
        system_namespace=system_namespace,
        output=output,
        catalog=catalog,
        dry_run=dry_run,
    )


@command("search")
def search_command(words: Words, catalog: Catalogs = None, output: Output = Format.text) -> None:
    """Find packages to install. It is short for `catalog search`.

    Examples:
      clubhaul search postgres backup
    """
    from clubhaul_cli.catalogs import search

    search(words, catalog, output)

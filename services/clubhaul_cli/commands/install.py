from typing import Annotated, Literal

import typer

from clubhaul.errors import InputError
from clubhaul_cli.arguments import Channels, ConfigFile, Timeout, Version, Wait
from clubhaul_cli.output import Format, Output

_NAMESPACE = "Where to install. By default, the namespace that the bundle suggests, or else one called NAME."
_APPROVAL = "Manual installs what is shown, and makes each upgrade wait for `clubhaul approve`."


def command(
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
    from clubhaul_cli.bundle.source import check_name, read_config
    from clubhaul_cli.extension.install import install
    from clubhaul_cli.extension.wishes import Wish, read_want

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

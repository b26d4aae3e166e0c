import asyncio
from typing import Annotated

import typer

from clubhaul.content import pack
from clubhaul.documents import Object
from clubhaul_cli.bundles import (
    SYSTEM_NAMESPACE,
    BundleFolder,
    ConfigFile,
    SystemNamespace,
    check_name,
    checked_bundle,
    read_config,
)
from clubhaul_cli.output import Format, Output, say, say_json


def command(
    name: Annotated[str, typer.Argument(help="The extension to create or update.")],
    folder: BundleFolder,
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", help="Where to install. By default, one called NAME.")
    ] = None,
    config: ConfigFile = None,
    service_account: Annotated[str | None, typer.Option(help="The account that installs it.")] = None,
    wait: Annotated[bool, typer.Option(help="Wait until the extension is ready.")] = True,
    timeout: Annotated[float, typer.Option(min=1, help="How many seconds to wait at most.")] = 900,
    system_namespace: SystemNamespace = SYSTEM_NAMESPACE,
    output: Output = Format.text,
) -> None:
    """Upload a bundle's folder and install it. Run it again to pivot to what the folder then holds.

    Exits with 1 if the extension does not become ready.
    """
    spec: Object = {"namespace": check_name(namespace)} if namespace else {}
    if config:
        spec["config"] = {"configType": "Inline", "inline": read_config(config)}
    if service_account:
        spec["serviceAccount"] = {"name": service_account}
    files = checked_bundle(folder).files

    from clubhaul_cli.cluster import open_kube
    from clubhaul_cli.running import Run, follow, submit

    run = Run(check_name(name), files, pack(files.root, files, None), spec, check_name(system_namespace))

    async def attempt() -> tuple[bool, str | None]:
        try:
            async with asyncio.timeout(timeout), open_kube() as kube:
                return await submit(kube, run), await follow(kube, run) if wait else None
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

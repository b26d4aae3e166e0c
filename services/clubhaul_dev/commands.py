"""Run a local Kubernetes, NATS, registry and Clubhaul.

Examples:
  clubhaul dev up
"""

import shlex
import signal
from pathlib import Path
from typing import Annotated

import typer

from clubhaul_cli.commands import command
from clubhaul_cli.output import Format, Output, note, say, say_json, say_table

Folder = Annotated[Path, typer.Option("--dir", help="The folder for the stack's data, logs and env file.")]


@command("contracts")
def contracts_command(folder: Annotated[Path, typer.Argument(help="Where to write them.")]) -> None:
    """Write the CRDs, event schemas and API descriptions.

    Examples:
      clubhaul dev contracts contracts
    """
    from clubhaul_dev.contracts import contracts

    for name, text in contracts().items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@command("demo")
def demo_command() -> None:
    """Install and upgrade a sample operator on a local stack, replay the decisions, and clean up.

    Examples:
      clubhaul dev demo
    """
    from clubhaul_dev.demo import run_demo

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    run_demo()


@command("down")
def down_command(folder: Folder = Path(".dev")) -> None:
    """Stop the local stack. Its data stays in the folder.

    Examples:
      clubhaul dev down
    """
    from clubhaul_dev.stack import down

    stopped = down(folder)
    note(f"Stopped {stopped} processes. The data stays in {folder}." if stopped else f"Nothing runs in {folder}.")


@command("fetch")
def fetch_command(output: Output = Format.text) -> None:
    """Fetch the programs that the local stack needs, and say where they are.

    Examples:
      clubhaul dev fetch
    """
    from clubhaul_dev.programs import find_programs

    programs = {name: str(path) for name, path in find_programs().items()}
    if output == Format.json:
        say_json(programs)
    else:
        say_table(["PROGRAM", "PATH"], programs.items())


@command("generate")
def generate_command(checkout: Annotated[Path, typer.Argument(help="The root of the repository.")] = Path()) -> None:
    """Write the chart's generated files and the reference pages.

    Examples:
      clubhaul dev generate
    """
    from clubhaul_dev.chart import chart_files
    from clubhaul_dev.reference import reference_pages

    chart = checkout / "deploy/helm"
    for name, text in chart_files(chart).items():
        (chart / name).parent.mkdir(exist_ok=True)
        (chart / name).write_text(text)
    for path, text in reference_pages(checkout).items():
        path.write_text(text)


@command("sample")
def sample_command(folder: Annotated[Path, typer.Argument(help="A folder that does not exist yet.")]) -> None:
    """Write a sample operator: its bundles, catalogs, and the resources that install it.

    Examples:
      clubhaul dev sample ./sample
    """
    from clubhaul_dev.sample import write_sample

    write_sample(folder)
    note(f"Wrote the sample to {folder}.")


@command("up")
def up_command(
    folder: Folder = Path(".dev"),
    without: Annotated[
        list[str] | None, typer.Option(metavar="SERVICE", help="Leave a service out, to run it yourself. Repeatable.")
    ] = None,
    api: Annotated[str, typer.Option(metavar="OLM|Own", help="As the chart value. A folder keeps its first one.")] = "",
    output: Output = Format.text,
) -> None:
    """Start the local stack, or whatever of it has died, and return when it is ready.

    Examples:
      clubhaul dev up && . .dev/env
      clubhaul dev up --without resolver
    """
    from clubhaul.api.names import api_named
    from clubhaul_dev.stack import up

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    layout = up(folder, without or (), api_named(api) if api else None)
    note("The stack is ready. Pods are marked ready by kubelet-stand-in and do not really run. To use it:")
    if output == Format.json:
        say_json(layout.variables())
    else:
        say(f". {shlex.quote(str(layout.folder / 'env'))}")

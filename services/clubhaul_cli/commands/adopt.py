import asyncio
import sys
from typing import Annotated

import typer

from clubhaul.errors import InputError
from clubhaul_cli.output import Format, Output, note, say, say_json


def command(
    subscriptions: Annotated[
        list[str] | None, typer.Argument(help="Subscriptions, as NAME or NAMESPACE/NAME. Without any, all of them.")
    ] = None,
    namespace: Annotated[str, typer.Option("--namespace", "-n", help="Look in this namespace only.")] = "",
    apply: Annotated[
        bool, typer.Option("--apply", help="Take the operators over, and wait until that is done.")
    ] = False,
    everything: Annotated[
        bool, typer.Option("--all", help="Let --apply take Subscriptions that are not named.")
    ] = False,
    timeout: Annotated[float, typer.Option(min=0, help="How many seconds --apply waits.")] = 600,
    output: Output = Format.text,
) -> None:
    """Print the resources that OLM v0's Subscriptions become, or take their operators over."""
    from clubhaul.documents import dump_yaml
    from clubhaul_cli.adopting import adopt

    if apply and not subscriptions and not everything:
        raise InputError("--apply needs to know what to take over. Name the Subscriptions, or add --all.")
    plan = asyncio.run(adopt(subscriptions or [], namespace, timeout if apply else None))
    if output is Format.json:
        listed = {"apiVersion": "v1", "kind": "List", "items": plan.resources}
        say_json({"adopted": plan.adopted, "problems": plan.problems} if apply else listed)
    elif apply:
        for subscription, extension in plan.adopted.items():
            say(f"{subscription} is now the extension {extension}.")
    else:
        sys.stdout.write(dump_yaml(plan.resources))
    for subscription, problem in plan.problems.items():
        note(f"The Subscription {subscription} {'is not' if apply else 'cannot be'} taken over. {problem}")
    raise typer.Exit(1 if plan.problems else 0)

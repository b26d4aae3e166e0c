"""`--kubeconfig`, `--context` and `--all-contexts`, which may stand before or after any command's name.

They are read here, once, and no command's function has a parameter for them. Nothing slow is loaded without them.
"""

from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from typer.core import TyperOption

from clubhaul.errors import InputError


class Several(NamedTuple):
    names: tuple[str, ...] = ()
    # How long each may take, if the user has said.
    seconds: float | None = None


_SEVERAL = ContextVar[Several]("several")
_ONE = "The kubeconfig context to use, in place of the current one."


def several_contexts() -> Several:
    """What to show side by side. It has no names when the command is about one cluster."""
    return _SEVERAL.get(Several())


def group_options() -> list[Any]:
    return [_context(_ONE, _note), _all(hidden=True), _kubeconfig()]


def command_options(*, several: bool) -> list[Any]:
    if not several:
        return [_context(_ONE, partial(_choose, several=False)), _all(hidden=True), _kubeconfig()]
    timeout = TyperOption(
        param_decls=["--context-timeout"],
        type=float,
        metavar="SECONDS",
        help="How long to wait for each of several contexts.",
        **_noted(_note),
    )
    context = _context(f"{_ONE} Repeat it to compare clusters.", partial(_choose, several=True))
    return [context, _all(), timeout, _kubeconfig()]


def _kubeconfig() -> TyperOption:
    return TyperOption(param_decls=["--kubeconfig"], metavar="FILE", help="In place of KUBECONFIG.", **_noted(_note))


def _context(text: str, callback: Any) -> TyperOption:
    # The command's own is not eager, so it comes when all the others have been noted.
    settings: dict[str, Any] = _noted(callback) | {"is_eager": callback is _note}
    return TyperOption(param_decls=["--context"], metavar="NAME", multiple=True, help=text, **settings)


def _all(*, hidden: bool = False) -> TyperOption:
    text = "Compare every context of the kubeconfig."
    return TyperOption(param_decls=["--all-contexts"], is_flag=True, hidden=hidden, help=text, **_noted(_note))


def _noted(callback: Any) -> dict[str, Any]:
    return {"callback": callback, "expose_value": False, "is_eager": True}


def _note(ctx: Any, option: Any, value: Any) -> None:
    """`meta` is shared by a command and the groups above it."""
    if option.multiple:
        ctx.meta.setdefault(option.name, []).extend(value or ())
    elif value is not None and value is not False:
        ctx.meta[option.name] = value


def _choose(ctx: Any, option: Any, value: Any, *, several: bool) -> None:
    _note(ctx, option, value)
    names, everywhere = list(dict.fromkeys(ctx.meta["context"])), ctx.meta.get("all_contexts")
    if not names and not everywhere and "kubeconfig" not in ctx.meta:
        return
    from clubhaul.api.names import CONTEXT
    from clubhaul.kube.kubeconfig import KUBECONFIG, default_kubeconfig, list_contexts
    from clubhaul.resolve.causes import suggest

    if (path := ctx.meta.get("kubeconfig")) is not None:
        if not Path(path).is_file():
            raise InputError(f"--kubeconfig {path} is no file. Name one.")
        KUBECONFIG.set(path)
    if not several and (everywhere or names[1:]):
        raise InputError(f"`{ctx.command_path}` works on one cluster at a time. Give one --context.")
    if names and everywhere:
        raise InputError("Give --context or --all-contexts, not both.")
    if not (known := list_contexts().names):
        raise InputError(f"The kubeconfig {default_kubeconfig()} has no contexts. Point KUBECONFIG at a cluster.")
    for name in names:
        if name not in known:
            nearest = f" Did you mean {close}?" if (close := suggest(name, known)) else ""
            raise InputError(f"There is no context {name!r}.{nearest} `kubectl config get-contexts` lists them.")
    if (seconds := ctx.meta.get("context_timeout")) is not None and not 0 < seconds < 86400:
        raise InputError(f"--context-timeout {seconds:g} cannot be waited for. Give seconds, like 30.")
    if everywhere or names[1:]:
        _SEVERAL.set(Several(tuple(names or known), seconds))
    elif names:
        CONTEXT.set(names[0])

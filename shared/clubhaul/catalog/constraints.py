"""What a bundle's properties say that it provides, needs and cannot stand."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from clubhaul.catalog.cel import TOO_MANY_ITERATIONS, TooCostlyError, compile_rule
from clubhaul.catalog.charts import is_chart
from clubhaul.catalog.model import Bundle
from clubhaul.errors import InputError
from clubhaul.versions import parse_range

MAX_CONSTRAINT_DEPTH = 10
MAX_CONSTRAINT_TERMS = 256
_KEPT_VERDICTS = 256
_KINDS = ("gvk", "package", "all", "any", "not", "cel")
# Named packages come first, so that one which also provides a needed API is not joined by another.
_ORDER = {"unreadable": 0, "package": 1}


class Need(NamedTuple):
    """A test that some one bundle must pass."""

    # package, api, label, cel, all, any, not, or unreadable, which nothing passes.
    kind: str
    name: str = ""
    range: str = ""
    terms: tuple["Need", ...] = ()
    message: str = ""

    def __str__(self) -> str:
        inner = [str(term) for term in self.terms]
        match self.kind:
            case "package":
                return f"{self.name} {self.range}".strip()
            case "api":
                return f"the API {self.name}"
            case "label":
                return f"a bundle with the label {self.name}"
            case "cel":
                return f"a bundle that passes the rule {' '.join(self.name.split())}"
            case "all" | "any" | "not":
                return f"one bundle that is {self.kind.replace('not', 'none')} of ({'; '.join(inner)})"
        return self.name


class Traits(NamedTuple):
    apis: frozenset[str]
    labels: frozenset[str]
    needs: tuple[Need, ...]
    conflicts: tuple[Need, ...]


def api_name(value: Any) -> str:
    """An API as `group/version Kind`, which is how requests and explanations spell it."""
    group, version, kind = (_text(value, key, needed=key != "group") for key in ("group", "version", "kind"))
    return f"{group}/{version} {kind}" if group else f"{version} {kind}"


def traits_of(bundle: Bundle) -> Traits:
    if (traits := bundle.__dict__.get("traits")) is None:
        traits = bundle.__dict__["traits"] = _shared(_read(bundle))
    return traits


@lru_cache(maxsize=256)
def _shared(traits: Traits) -> Traits:
    """Most releases have the traits of the one before, and their sets take more memory than the bundle does."""
    return traits


def _read(bundle: Bundle) -> Traits:
    apis, labels, needs, conflicts = set(), set(), set(), set()
    for item in bundle.properties:
        try:
            match item.type:
                case "olm.gvk":
                    apis.add(api_name(item.value))
                case "olm.label":
                    labels.add(_text(item.value, "label"))
                case "olm.package.required":
                    needs.add(_package(item.value))
                case "olm.gvk.required":
                    needs.add(Need("api", api_name(item.value)))
                case "olm.label.required":
                    needs.add(Need("label", _text(item.value, "label")))
                case "olm.constraint":
                    needs.add(_constraint(item.value, 1, [0]))
                case "clubhaul.conflicts":
                    conflicts.add(_package(item.value))
        except InputError as error:
            # A claim that cannot be read provides nothing. A demand that cannot be read is never taken as met.
            if item.type not in ("olm.gvk", "olm.label"):
                needs.add(Need("unreadable", f"{item.type}: {error}"))
    ordered = sorted(needs, key=lambda need: (_ORDER.get(need.kind, 2), need))
    return Traits(frozenset(apis), frozenset(labels), tuple(ordered), tuple(sorted(conflicts)))


def _text(value: Any, key: str, *, needed: bool = True) -> str:
    found = (value.get(key) or "") if isinstance(value, dict) else None
    if not isinstance(found, str) or (needed and not found):
        raise InputError(f"it has no {key}. Add one.")
    return found


def _package(value: Any) -> Need:
    # OLM's own documentation writes `name` inside olm.constraint.
    key = "name" if isinstance(value, dict) and "name" in value and "packageName" not in value else "packageName"
    need = Need("package", _text(value, key), _text(value, "versionRange", needed=False))
    parse_range(need.range, "catalog")
    return need


def _constraint(value: Any, depth: int, count: list[int]) -> Need:
    count[0] += 1
    if depth > MAX_CONSTRAINT_DEPTH or count[0] > MAX_CONSTRAINT_TERMS:
        raise InputError(
            f"it is over the limit of {MAX_CONSTRAINT_DEPTH} levels or {MAX_CONSTRAINT_TERMS} terms. Simplify it."
        )
    kinds = [kind for kind in _KINDS if value.get(kind) is not None] if isinstance(value, dict) else []
    if len(kinds) != 1:
        raise InputError(f"a constraint needs exactly one of {', '.join(_KINDS)}. Correct it.")
    kind, body = kinds[0], value[kinds[0]]
    if kind == "gvk":
        need = Need("api", api_name(body))
    elif kind == "package":
        need = _package(body)
    elif kind == "cel":
        need = Need("cel", _text(body, "rule"))
        compile_rule(need.name)
    elif isinstance(body, dict) and isinstance(terms := body.get("constraints"), list):
        need = Need(kind, terms=tuple(_constraint(term, depth + 1, count) for term in terms))
    else:
        raise InputError(f"its {kind} has no list of constraints. Add one.")
    return need._replace(message=_text(value, "failureMessage", needed=False)[:500])


def passes(bundle: Bundle, need: Need) -> bool:
    """Say whether a bundle meets a need by itself. Raises TooCostlyError for a CEL rule over its limit."""
    match need.kind:
        case "package":
            if bundle.package != need.name or is_chart(bundle):
                return False
            return not need.range or (bool(bundle.version) and bundle.order in parse_range(need.range, "catalog"))
        case "api":
            return need.name in traits_of(bundle).apis
        case "label":
            return need.name in traits_of(bundle).labels
        case "cel":
            return _passes_rule(bundle, need.name)
        case "all":
            return all(passes(bundle, term) for term in need.terms)
        case "any":
            return any(passes(bundle, term) for term in need.terms)
        case "not":
            return not any(passes(bundle, term) for term in need.terms)
    return False


def _passes_rule(bundle: Bundle, rule: str) -> bool:
    """Every pass of the resolver asks again. None stands for a rule that was over its limit."""
    known: dict[str, bool | None] = bundle.__dict__.setdefault("rules", {})
    if rule not in known:
        if len(known) >= _KEPT_VERDICTS:
            known.clear()
        try:
            known[rule] = compile_rule(rule)([{"type": p.type, "value": p.value} for p in bundle.properties])
        except TooCostlyError:
            known[rule] = None
    if (verdict := known[rule]) is None:
        raise TooCostlyError(TOO_MANY_ITERATIONS)
    return verdict


def merge_traits(bundles: Iterable[Bundle]) -> Traits:
    """Everything that any of some bundles provides, needs or cannot stand."""
    each = [traits_of(bundle) for bundle in bundles]
    return Traits(
        frozenset().union(*(traits.apis for traits in each)),
        frozenset().union(*(traits.labels for traits in each)),
        tuple(dict.fromkeys(need for traits in each for need in traits.needs)),
        tuple(dict.fromkeys(need for traits in each for need in traits.conflicts)),
    )

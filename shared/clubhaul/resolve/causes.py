"""Explanations as data, and the one table that turns them into prose."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from clubhaul.catalog.constraints import Need
from clubhaul.catalog.model import Record
from clubhaul.resolve.request import Want

_KEEP_ONE = (
    "Keep only one. Deleting an extension uninstalls its operator, and with uninstall.crds: Delete its custom "
    "resources too. To rename or move one, delete the old with --cascade=orphan, which keeps both"
)
_MOVE = (
    "To move, run `clubhaul uninstall {subject} --crds Keep --no-hooks`, which keeps its CRDs and the custom resources "
    "that you made, and then install the other, which takes them over"
)
# For each kind of cause: what is the case, and what a user can do about it.
_PROSE = {
    "wanted": ("{subject} is wanted {detail}", "Widen the version or channels of {subject}"),
    "installed": ("{subject} is installed at {detail}", "Allow {subject} to upgrade"),
    "no-downgrade": (
        "{subject} {detail} is installed and Clubhaul does not downgrade",
        "Go back with `clubhaul rollback {subject}`, whose --dry-run prints the edit for Git, or choose versions that "
        "allow {detail}. Only a release that never ran here needs SelfCertified",
    ),
    "one-edge": ("{subject} is at {detail} and takes one upgrade edge at a time", "Let {subject} upgrade first"),
    "managed": ("{subject} is managed by {detail}", "Take it over with `clubhaul adopt{other}`"),
    "chosen": ("{subject} {detail} was chosen first", "Pin {subject} to a version that suits both"),
    "needs": ("{subject} needs {detail}", ""),
    "needs-saying": ('{subject} needs {detail} ("{other}")', ""),
    "further": ("{detail} more steps follow from that", ""),
    "needs-crd": ("the controller {subject} needs {detail} served", "Install that API with components: APIs"),
    "absent": ("no catalog or extension offers {detail}", "Add a catalog that has it, or choose another version"),
    "unreadable": ("{subject} cannot be read: {detail}", "Ask its publisher to correct it"),
    "one-bundle": ("only one bundle of {detail} can be installed", ""),
    "one-extension": ("{subject} and {other} both install {detail}", _KEEP_ONE),
    "one-provider": ("{subject} and {other} both provide the API {detail}", _KEEP_ONE),
    "one-owner": ("{subject} and {other} both provide {detail}, one by a chart and one by a bundle", _MOVE),
    "other-format": ("{subject} runs a {detail}, and that is a {other}, which counts as another package", _MOVE),
    "by-chart": ("{subject} is installed by a chart, which counts as another package", _MOVE),
    "prereleases": ("{subject} has only prereleases ({detail})", "Name one in the range"),
    "conflicts": (
        "{subject} conflicts with {detail}",
        "Keep only one of them. Deleting an extension uninstalls its operator",
    ),
    "overlap": ("the controllers {subject} and {other} both watch {detail}", "Give them namespaces that differ"),
    "scope": ("{subject} does not run a controller that watches {detail}", "Let it watch there too, or watch less"),
    "narrower": (
        "{subject} lacks the install mode {detail}, so it would not watch wherever {other} does",
        "Ask its publisher to support {detail} again, or let {other} watch less",
    ),
    "kube-version": ("{subject} needs Kubernetes {detail}, and the cluster has {other}", "Upgrade the cluster"),
    "native-api": ("{subject} needs the API {detail}, which the cluster does not serve", "Enable that API"),
    "platform": ("{subject} runs on {detail}, and the nodes are {other}", "Add a node that it supports"),
    "install-mode": (
        "{subject} lacks the install mode {detail} (it supports {other})",
        "Change config.inline.watchNamespace to suit",
    ),
    "selector-mode": (
        "{subject} lacks the install mode {detail} (it supports {other})",
        "Label other namespaces, or change config.inline.watchNamespaceSelector",
    ),
    "bad-selector": (
        "config.inline.watchNamespaceSelector cannot be used: {detail}",
        "Write it as a label selector, with matchLabels or matchExpressions",
    ),
    "range": ("the wanted range is {detail}", "Widen the range"),
    "no-version": ("{subject} has no version in {detail} (it has {other})", "Change the range or the channels"),
    "no-path": (
        "no upgrade edge leads there from {subject} {detail}",
        "Change the range or the channels, or set upgradeConstraintPolicy to SelfCertified",
    ),
    "deprecated": ("it is deprecated", ""),
    "outranked": ("it is in the catalog {detail}, which ranks below {other}", ""),
    "failed": ("the pivot to {subject} {detail} failed and was rolled back", "Edit the spec to try it again"),
    "young": (
        "it is younger than minimumAge until {detail}",
        "Wait, or let an urgent fix through with `clubhaul approve {subject} VERSION --override REASON`",
    ),
    "rolled-back": ("it was rolled back", "Let it back in with `clubhaul rollback {subject} --lift`"),
    "no-revision": (
        "spec.rollback.to is {detail}, and {subject} has no completed revision of that",
        "Choose one from `clubhaul history {subject}`",
    ),
    "gone": (
        "spec.rollback.to is {detail}, which no catalog or Bundle has any more",
        "Offer it again, or choose another from `clubhaul history {subject}`",
    ),
    "unmatched-approval": (
        "spec.approval names {detail}, which is no release that {subject} can reach",
        "Name one exact version or Bundle, as `clubhaul diff {subject}` shows it",
    ),
    "paused": ("{subject} is paused", "Run `clubhaul resume {subject}`"),
    "in-flight": ("the rollout of {subject} {detail} has not finished", "Wait for it"),
    "unapproved": ("it moves together with {subject} {detail}, which is not approved", "Approve {subject}"),
    "missing": (
        "{subject} needs {detail}",
        "Add an extension for each, or set dependencies to Automatic on {subject}",
    ),
    "awaits": (
        "{subject} is there for {detail}, which does not exist",
        "Create that, or remove the annotation clubhaul.dev/required-by",
    ),
    "no-package": ("no catalog has the package {subject}", "Check its name, or add a catalog that has it"),
    "no-catalog": ("no catalog matches the selector of {subject}", "Change the selector, or label a catalog"),
    "no-channel": ("{subject} has no channel {detail}", "Choose from {other}"),
    "no-bundle": ("no unpacked Bundle matches the source of {subject}", "Create one, or see its status"),
    "bad-range": ("{detail}", ""),
    "tie": (
        "the catalogs {detail} offer {subject} with equal priority",
        "Set a priority or a selector, which `clubhaul install CATALOG/{subject}` writes",
    ),
    "loading": (
        "the catalog {detail} has never loaded and could outrank the others",
        "Wait for it, mend it, or leave it out with a selector",
    ),
    "gave-up": ("the search gave up after {detail} steps", "Pin some versions to narrow it"),
}
_MAX_CAUSES, _FIRST_CAUSES = 12, 4
_MAX_TEXT = 400


class Cause(Record, frozen=True):
    """One fact that stands in the way. `kind` says how to read the other fields."""

    kind: str
    subject: str = ""
    detail: str = ""
    other: str = ""
    # A close match for a name that was not found.
    suggestion: str = ""
    # Where the fields above hold English: the names and versions in them, which stay the same when that is reworded.
    terms: tuple[str, ...] | None = None

    def unworded(self) -> "Cause":
        if self.terms is None:
            return Cause(self.kind, self.subject, self.detail, self.other)
        return Cause(self.kind, terms=self.terms)

    def __str__(self) -> str:
        return self._fill(_PROSE.get(self.kind, ("{subject} {detail} {other}", ""))[0])

    @property
    def remedy(self) -> str:
        advice = self._fill(_PROSE.get(self.kind, ("", ""))[1])
        return f"Did you mean {self.suggestion}? {advice}" if self.suggestion else advice

    def _fill(self, template: str) -> str:
        return template.format(subject=self.subject, detail=self.detail[:_MAX_TEXT].rstrip("."), other=self.other)


class Loss(Record, frozen=True):
    """Candidates that would have been preferred, highest first, and why they were not chosen."""

    versions: tuple[str, ...]
    causes: tuple[Cause, ...]

    def explain(self) -> str:
        return f"Held back {span(self.versions)}: {narrate(self.causes)}"


def trimmed(causes: Iterable[Cause], rules: int = 1) -> tuple[Cause, ...]:
    """The last of a chain is what a user can mend, so from rules 3 on it is the middle that goes."""
    every = tuple(dict.fromkeys(causes))
    if rules < 3 or len(every) <= _MAX_CAUSES:
        return every[:_MAX_CAUSES]
    left_out = len(every) - _MAX_CAUSES + 1
    return (*every[:_FIRST_CAUSES], Cause("further", detail=str(left_out)), *every[_FIRST_CAUSES + left_out :])


def narrate(causes: Sequence[Cause], otherwise: str = "") -> str:
    """The facts in one sentence, and then the remedy of the last one that has any."""
    # No other remedy can be applied to what OLM manages.
    ranked = sorted(causes, key=lambda cause: cause.kind == "managed")
    remedy = next((cause.remedy for cause in reversed(ranked) if cause.remedy), otherwise)
    return f"{'; '.join(map(str, causes))}." + (f" {remedy}." if remedy else "")


def span(versions: Sequence[str]) -> str:
    if len(versions) <= 4:
        return ", ".join(versions)
    return f"{versions[0]} and {len(versions) - 1} more, down to {versions[-1]}"


def suggest(name: str, known: Iterable[str]) -> str:
    names = sorted(known)
    close = get_close_matches(name.lower(), names, 1, 0.8) or [n for n in names if len(name) > 2 and name.lower() in n]
    return min(close or get_close_matches(name.lower(), names, 1, 0.65), key=len, default="")


class Phrase(NamedTuple):
    text: str
    terms: tuple[str, ...] = ()


def worded(kind: str, *parts: str | Phrase) -> Cause:
    """A cause from its subject, detail and other, of which some are phrases."""
    phrases = [Phrase(part, (part,)) if isinstance(part, str) else part for part in parts]
    subject, detail, other = [*(phrase.text for phrase in phrases), "", ""][:3]
    return Cause(kind, subject, detail, other, terms=tuple(term for phrase in phrases for term in phrase.terms if term))


def prose(text: str) -> Phrase:
    """Such as an error's message."""
    return Phrase(text)


def either(names: Sequence[str], otherwise: str, joint: str = ", ") -> Phrase:
    return Phrase(joint.join(names) or otherwise, tuple(names))


def namespaces(watch: Sequence[str], *, idle: bool = False) -> Phrase:
    return either(watch, "any namespace" if idle else "all namespaces")


def versions(listed: Sequence[str], *, of: str = "") -> Phrase:
    """Of a long list, the ends and the number between them."""
    told = (listed[0], str(len(listed) - 1), listed[-1]) if len(listed) > 4 else tuple(listed)
    return Phrase(f"{of} {span(listed)}".strip() or "none", (of, *told))


def wanted(want: Want) -> Phrase:
    channels = f"from the channel {', '.join(want.channels)}" if want.channels else ""
    text = f"{f'at {want.version}' if want.version else ''} {channels}".strip()
    return Phrase(text, (want.version or "", *want.channels))


def needed(need: Need) -> Phrase:
    return Phrase(str(need), _terms(need))


def _terms(need: Need) -> tuple[str, ...]:
    if need.kind == "unreadable":
        return (need.kind,)
    inner = (term for part in need.terms for term in _terms(part))
    return (need.kind, " ".join(need.name.split()), need.range, *inner)

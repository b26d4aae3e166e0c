"""Text for people: on one line, with no login, and with the names that a mistyped one may stand for.

A password may hold any character, so no URL parser finds its end. Whatever precedes the last `@` is taken for one.
"""

import contextlib
import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches

from clubhaul.errors import ClubhaulError

MASK = "***"
_BREAK = re.compile(r"(?<!\s)\s*[\n\r\x0b\x0c\x1c-\x1e\x85\u2028\u2029]\s*")
_SCHEME = re.compile(r"(?:(?:https?|ssh|git|oci|docker)://)?", re.IGNORECASE)
_DIGEST = re.compile(r"@sha(?:256|512):[0-9a-fA-F]*\Z")
_SSH_ACCOUNT = re.compile(r"(?:ssh://git@|git@(?=[\w.-]+:))[^@]*")


def split_login(address: str) -> tuple[str, str, str]:
    """The scheme, what may be a login, and the rest without its query."""
    scheme = found[0] if (found := _SCHEME.match(address)) else ""
    rest = address[len(scheme) :]
    if re.match(r"[^:]*?[?#]", rest) and "/" in re.split("[?#]", rest)[0]:
        rest = re.split("[?#]", rest)[0]
    end = len(rest) if scheme or not (digest := _DIGEST.search(rest)) else digest.start()
    if _SSH_ACCOUNT.fullmatch(address) or (at := rest.rfind("@", 0, end)) < 0:
        return scheme, "", re.split("[?#]", rest)[0]
    # After a `?`, the `@` may as well be in a query, and then what follows it is secret too.
    return scheme, rest[:at], "" if re.search("[?#]", rest[:at]) else re.split("[?#]", rest[at:])[0]


def shown(url: object) -> str:
    scheme, login, rest = split_login(str(url))
    return f"{scheme}{MASK if login else ''}{rest}"


def may_hold_login(address: str) -> bool:
    # Most addresses have no `@`, or only that of a digest.
    return address.count("@") > address.startswith("@sha256:", -72) and bool(split_login(address)[1])


def without_login(text: str) -> str:
    """For what may as well be a path, in which an `@` means nothing."""
    return shown(text) if ":" in text and may_hold_login(text) else text


@contextlib.contextmanager
def about_address(address: str) -> Iterator[None]:
    """Start an error's message with the address that it is about, and keep a login in that address out of it."""
    try:
        yield
    except ClubhaulError as error:
        message, login = str(error), split_login(address)[1]
        if login and re.search("[:/?#]", login):
            # The start of the login was read as a host and a port, which the message may name.
            host, colon, _ = re.split("[/?#]", login)[0].partition(":")
            read_as = rf"(?<![\w.-]){re.escape(host)}{r':[0-9]+' if colon else ''}(?![\w-])"
            message = re.sub(read_as, MASK, message, flags=re.IGNORECASE) if host else message
            message += " If the address holds a login, move that to a Secret."
        error.args = (f"{shown(address)}: {message}",)
        raise


def one_line(text: str) -> str:
    return text if text.isprintable() else _BREAK.sub(" ", text.rstrip())


def as_lines(lines: Iterable[str], between: str = "\n") -> str:
    """No text within a line can pass for a line of its own."""
    return between.join(map(one_line, lines))


def nearest_names(name: str, known: Iterable[str]) -> list[str]:
    """Up to three: slips of the hand first, then names that it is a part of."""
    by_letters, typed = {each.lower(): each for each in sorted(known)}, name.lower()[:253]
    longer = sorted((each for each in by_letters if len(typed) > 2 and typed in each), key=len)
    close = [*get_close_matches(typed, by_letters, 3, 0.75), *longer] or get_close_matches(typed, by_letters, 3, 0.6)
    return [by_letters[each] for each in dict.fromkeys(close)][:3]


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence with a space before it, or nothing."""
    return one_of(nearest_names(name, known))


def one_of(names: Sequence[str]) -> str:
    return f" Did you mean {' or '.join(filter(None, [', '.join(names[:-1]), names[-1]]))}?" if names else ""


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"

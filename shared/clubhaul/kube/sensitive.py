"""Take a user's values out of what others say, as it arrives: the API server, admission, controllers and Helm.

They are the values of an extension's `config`, of its patches, and of each Secret that is read or written for it.
"""

import base64
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from clubhaul.documents import Object, parse_documents
from clubhaul.documents.text import MASK
from clubhaul.errors import InputError

# What follows is the field's value, whatever a template has made of the user's.
_BEFORE_VALUE = re.compile(r"(?:(?:Invalid|Unsupported|Duplicate) value|Not found): ")
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|: |, |.', re.DOTALL)
# Text this long is taken for a value wherever it stands, and a word this long for a part of one.
_TELLING = 6
_WORD = re.compile(rf"[^\W_]{{{_TELLING},}}")
# These name namespaces, which the status lists anyway.
_WATCHED = ("watchNamespace", "watchNamespaces")


class Sensitive:
    def __init__(self) -> None:
        self.values: set[str] = set()
        self._patches: set[str] = set()
        # Of objects, and of the keys of `config`. A message is of no use without them.
        self._names: set[str] = set()

    def note_configuration(self, inline: Object, patches: Iterable[str]) -> None:
        self._note({key: value for key, value in inline.items() if key not in _WATCHED})
        self._patches.update(patches)

    def note_object(self, obj: Any) -> None:
        """Takes any body of a request or an answer."""
        if not isinstance(obj, dict) or not isinstance(metadata := obj.get("metadata"), dict):
            return
        self._names.update(str(metadata[key]).lower() for key in ("name", "namespace") if metadata.get(key))
        if obj.get("kind") == "SecretList":
            for item in obj["items"] or ():
                self.note_object(item | {"kind": "Secret"})
        elif obj.get("kind") == "Secret":
            self._note(obj.get("stringData"))
            self._note(data := obj.get("data"))
            for encoded in data.values() if isinstance(data, dict) else ():
                with suppress(ValueError, TypeError):
                    self._note(base64.b64decode(encoded).decode())

    def hide(self, text: str) -> str:
        while self._patches:
            with suppress(InputError):
                for body in (d.value for d in parse_documents(self._patches.pop().encode(), "patch")):
                    self._note(body.get("value") if isinstance(body, dict) and "op" in body else body)
        text = _without_field_values(text)
        forms = {form.lower() for value in self.values for form in _forms(value)} - {"", *self._names}
        lowered = text.lower()
        if quoted := sorted((form for form in forms if form in lowered), key=len, reverse=True):
            text = re.sub("|".join(map(_pattern, quoted)), MASK, text, flags=re.IGNORECASE)
        whole, names = "\n".join(forms), "\n".join(self._names)
        return _WORD.sub(lambda w: MASK if (word := w[0].lower()) in whole and word not in names else w[0], text)

    def in_messages(self, value: Any) -> Any:
        """A live object, with values hidden in the messages of its conditions and states."""
        if isinstance(value, list):
            return list(map(self.in_messages, value))
        if not isinstance(value, dict):
            return value
        return {
            key: self.hide(member) if key == "message" and isinstance(member, str) else self.in_messages(member)
            for key, member in value.items()
        }

    def _note(self, value: Any) -> None:
        if isinstance(value, dict):
            self._names.update(key.lower() for key in value)
        if isinstance(value, dict | list):
            for member in value.values() if isinstance(value, dict) else value:
                self._note(member)
        elif value is not None and not isinstance(value, bool):
            self.values.add(str(value))


def _forms(value: str) -> Iterator[str]:
    yield from (" ".join(value.split()), *(line for line in map(str.strip, value.splitlines()) if line[_TELLING:]))
    yield from (value.strip(), json.dumps(value, ensure_ascii=False)[1:-1].strip(), quote(value, safe=""))
    yield base64.b64encode(value.encode()).decode()


def _pattern(form: str) -> str:
    """A short value is hidden only where it stands alone, and not as the index of a field."""
    return re.escape(form) if len(form) >= _TELLING else rf"(?<![^\W_])(?<!\w\[){re.escape(form)}(?![^\W_])"


def _without_field_values(text: str) -> str:
    kept, start = list[str](), 0
    while found := _BEFORE_VALUE.search(text, start):
        kept += text[start : found.end()], MASK
        depth, start = 0, len(text)
        for token in _TOKEN.finditer(text, found.end()):
            if not depth and token[0] in (": ", ", ", "]"):
                start = token.start()
                break
            depth += (token[0] in ("{", "[", "(")) - (token[0] in ("}", "]", ")"))
    return "".join([*kept, text[start:]])

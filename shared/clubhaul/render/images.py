"""The images that a bundle's objects run, and those that it names for its operator to run."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from clubhaul.content import Files
from clubhaul.documents import Object, at, mappings_in
from clubhaul.render.formats import REGISTRY, format_of
from clubhaul.render.manifests import read_manifests

# With a path, and a tag or a digest. Anything less could be any setting.
_REFERENCE = re.compile(r"[a-zA-Z0-9][\w.-]*(:\d+)?(/[a-z0-9][a-z0-9._-]*)+(?=[:@])(:\w[\w.-]*)?(@sha\d+:[0-9a-f]+)?")


def images_run(objects: Iterable[Object]) -> list[str]:
    return _sorted(container.get("image") for container in _containers(list(objects)))


def related_variables(objects: Iterable[Object]) -> list[str]:
    variables = (variable for container in _containers(list(objects)) for variable in mappings_in(container.get("env")))
    return _sorted(variable.get("value") for variable in variables if "RELATED_IMAGE" in str(variable.get("name")))


def images_named(objects: Iterable[Object]) -> list[str]:
    """In RELATED_IMAGE variables, and in other variables and arguments that have `image` in their name."""
    found = related_variables(objects := list(objects))
    for container in _containers(objects):
        variables = [(str(v.get("name")), v.get("value")) for v in mappings_in(container.get("env"))]
        words = [str(w) for key in ("command", "args") if isinstance(container.get(key), list) for w in container[key]]
        texts = [str(value) for name, value in variables if "IMAGE" in name.upper()]
        for before, word in zip(["", *words], words, strict=False):
            flag = word.partition("=")[0] if word.startswith("-") else before * ("=" not in before)
            texts += [word] * (flag.startswith("-") and "image" in flag.lower())
        found += [word for text in texts for word in re.split(r"""[\s,;="']+""", text) if _REFERENCE.fullmatch(word)]
    return _sorted(found)


def related_images(files: Files) -> list[str]:
    """What a CSV lists. No rendered object has it."""
    if format_of(files) != REGISTRY:
        return []
    # Reading stops at the CSV, since CRDs are most of a bundle.
    objects = (document.value for document in read_manifests(files, first="clusterserviceversion"))
    csv = next((obj for obj in objects if obj["kind"] == "ClusterServiceVersion"), None)
    return _sorted(item.get("image") for item in mappings_in(at(csv, "spec", "relatedImages")))


def _sorted(images: Iterable[Any]) -> list[str]:
    return sorted({image.strip().rpartition("://")[2] for image in images if isinstance(image, str)} - {""})


def _containers(value: Any) -> Iterator[Object]:
    """Of every pod template, also in a custom resource."""
    if isinstance(value, list):
        for item in value:
            yield from _containers(item)
    elif isinstance(value, dict) and value.get("kind") != "CustomResourceDefinition":
        for key, member in value.items():
            listed = key in ("containers", "initContainers") and isinstance(member, list)
            yield from mappings_in(member) if listed else _containers(member)

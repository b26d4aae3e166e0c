"""Where each image goes in a mirror, and the settings that send pulls there."""

import re
from collections.abc import Collection, Iterable, Mapping

from clubhaul.api.names import api
from clubhaul.documents import Object, dump_yaml
from clubhaul.documents.text import without_login
from clubhaul.errors import InputError
from clubhaul.sources.references import Reference, parse_reference
from clubhaul.sources.settings import SourceSettings


def check_registry(target: str) -> str:
    target = target.removeprefix("docker://").rstrip("/")
    try:
        # Without a dot or a port, the first part would be an account on Docker Hub, or a folder meant as oci:.
        if parse_reference(f"{target}/a/b").host == target.partition("/")[0]:
            return target
    except InputError:
        pass
    raise InputError(
        f"{without_login(target)} is not a registry. Write host[:port][/path], or oci:FOLDER for a folder."
    )


def _home(target: str, image: Reference) -> str:
    """The source's host stays in the path, so that equal names from two registries do not collide."""
    return f"{target}/{re.sub(r'[^a-z0-9.]+', '-', image.host.lower()).strip('-.')}"


def destination(target: str, image: Reference) -> Reference:
    """An image named by digest gets a tag too, since registries collect what has none."""
    tag = f"digest-{image.version.partition(':')[2][:64]}" if image.is_pinned else image.version
    return parse_reference(f"{_home(target, image)}/{image.repository}:{tag}")


def mirrors(target: str, images: Iterable[Reference]) -> dict[str, str]:
    """One rule for each namespace, so that other pulls from the same registry are left alone."""
    spaces = {(image.host, _home(target, image), image.repository.partition("/")[0]) for image in images}
    return {f"{host}/{space}": f"{home}/{space}" for host, home, space in sorted(spaces)}


def cluster_catalog(ref: str) -> Object:
    name = re.sub(r"[^a-z0-9]+", "-", parse_reference(ref).repository.rpartition("/")[2])[:63].strip("-")
    return {
        "apiVersion": api().api_version,
        "kind": api().catalog.kind,
        "metadata": {"name": name},
        "spec": {"source": {"type": "Image", "image": {"ref": ref, "pollIntervalMinutes": 10}}},
    }


def openshift_mirror_sets(name: str, rules: Mapping[str, str]) -> list[Object]:
    return [
        {
            "apiVersion": "config.openshift.io/v1",
            "kind": f"Image{by}MirrorSet",
            "metadata": {"name": name},
            "spec": {f"image{by}Mirrors": [{"source": source, "mirrors": [to]} for source, to in rules.items()]},
        }
        for by in ("Digest", "Tag")
    ]


def registries_conf(rules: Mapping[str, str], plain_http: Collection[str] = ()) -> str:
    """For CRI-O and podman."""
    return "\n".join(
        f'[[registry]]\nlocation = "{source}"\n[[registry.mirror]]\nlocation = "{to}"\n'
        + "insecure = true\n" * (to.partition("/")[0] in plain_http)
        for source, to in rules.items()
    )


def containerd_hosts(rules: Mapping[str, str], plain_http: Iterable[str]) -> dict[str, str]:
    """The hosts.toml of each source registry."""
    files = {}
    for source, to in rules.items():
        host, _, path = to.rpartition("/")[0].partition("/")
        url = f"{'http' if host in plain_http else 'https'}://{host}/v2/{path}"
        files[source.partition("/")[0]] = f'[host."{url}"]\ncapabilities = ["pull", "resolve"]\noverride_path = true\n'
    return files


def mirrors_variable(rules: dict[str, str]) -> str:
    return f"CLUBHAUL_REGISTRY_MIRRORS={','.join(f'{source}={to}' for source, to in rules.items())}\n"


def settings_files(ref: str, rules: dict[str, str]) -> dict[str, str]:
    catalog = cluster_catalog(ref)
    plain = SourceSettings.from_environment().plain_http_registries
    hosts = containerd_hosts(rules, plain)
    return {
        "clustercatalog.yaml": dump_yaml([catalog]),
        "clubhaul.env": mirrors_variable(rules),
        "registries.conf": registries_conf(rules, plain),
        "openshift.yaml": dump_yaml(openshift_mirror_sets(catalog["metadata"]["name"], rules)),
        **{f"containerd/{host}/hosts.toml": text for host, text in hosts.items()},
    }

"""What an extension renders to: its objects and its namespace."""

from collections.abc import Sequence
from dataclasses import replace

from clubhaul.api import ClusterExtension
from clubhaul.api.extension import Configuration, ExtensionSpec, ExtensionStatus
from clubhaul.content import Files
from clubhaul.digests import digest_of
from clubhaul.documents import Object, mapping_at, parse_documents
from clubhaul.errors import InputError
from clubhaul.install.patches import Patched, apply_patches
from clubhaul.render import Options, render_files
from clubhaul.render.chart import Helm
from clubhaul.render.components import select_components
from clubhaul.render.formats import REGISTRY, format_of
from clubhaul.render.manifests import keep_metadata_text
from clubhaul.render.registry.bundle import read_registry_bundle

_TEMPLATE = "operatorframework.io/suggested-namespace-template"


def suggested_namespace(files: Files, name: str) -> Object:
    """A Namespace called `name`, with the labels and annotations that a bundle of any format suggests, if any."""
    metadata: Object = {"name": name}
    if format_of(files) == REGISTRY:
        bundle = read_registry_bundle(files)
        text = str(mapping_at(bundle.csv, "metadata", "annotations").get(_TEMPLATE) or "")
        for document in parse_documents(text.encode(), f"{bundle.csv_source}: the annotation {_TEMPLATE}"):
            if not isinstance(document.value, dict):
                raise InputError(f"{document.where}: it is not a Namespace. Correct it.")
            keep_metadata_text(document, suggested := mapping_at(document.value, "metadata"))
            for field in ("labels", "annotations"):
                # The API server sets this label to the real name.
                given = mapping_at(suggested, field).items()
                if kept := {key: value or "" for key, value in given if key != "kubernetes.io/metadata.name"}:
                    metadata[field] = kept
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}


def next_revision(status: ExtensionStatus) -> int:
    return max((revision.number for revision in status.revisions), default=0) + 1


def render_options(extension: ClusterExtension, status: ExtensionStatus, watch: Sequence[str] | None) -> Options:
    """All that the extension itself settles. `watch` is what its namespace selector matches."""
    spec = extension.spec
    return replace(
        Options(spec.namespace, spec.inline, extension.name).as_installed(),
        user_roles=spec.install.user_roles,
        selected_namespaces=None if watch is None else tuple(watch),
        revision=next_revision(status),
        is_upgrade=bool(status.install),
    )


def objects_of(files: Files, options: Options, configuration: Configuration, helm: Helm) -> Patched:
    objects = select_components(render_files(files, options, helm=helm), configuration.components, options.name)
    return apply_patches(objects, configuration.patches, options.namespace)


def inputs_of(bundle: str, digest: str, spec: ExtensionSpec, watch: Sequence[str] | None = None) -> str:
    """A digest of all that the spec puts into a rendering. When it changes, a pivot is due.

    What 0.1.0 did not have counts only when it is set, so that upgrading Clubhaul starts no pivot.
    """
    configuration = spec.configuration
    patches = [patch.to_object() for patch in configuration.patches] or None
    later = {"watch": watch, "userRoles": None if spec.install.user_roles else False, "patches": patches}
    given = {name: value for name, value in later.items() if value is not None}
    return digest_of([bundle, digest, configuration.inline, configuration.components, *([given] if given else [])])

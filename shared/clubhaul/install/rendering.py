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
from clubhaul.install.values import merged
from clubhaul.render import Options, render_files
from clubhaul.render.chart import Helm, release_name, with_helms_marks
from clubhaul.render.components import select_components
from clubhaul.render.formats import HELM, REGISTRY, format_of
from clubhaul.render.hooks import is_hook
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


def render_options(
    extension: ClusterExtension, status: ExtensionStatus, watch: Sequence[str] | None, values: Object | None = None
) -> Options:
    """`watch` is what the extension's namespace selector matches, and `values` what its `valuesFrom` holds."""
    spec = extension.spec
    return replace(
        Options(spec.namespace, merged(values, spec.inline), extension.name).as_installed(),
        user_roles=spec.install.user_roles,
        selected_namespaces=None if watch is None else tuple(watch),
        release_name=spec.install.release_name or "",
        revision=next_revision(status),
        is_upgrade=bool(status.install),
    )


def objects_of(files: Files, options: Options, configuration: Configuration, helm: Helm) -> Patched:
    objects = select_components(render_files(files, options, helm=helm), configuration.components, options.name)
    if format_of(files) == HELM:
        release = release_name(files, options)
        objects = [obj if is_hook(obj) else with_helms_marks(obj, release, options.namespace) for obj in objects]
    return apply_patches(objects, configuration.patches, options.namespace)


def inputs_of(
    bundle: str, digest: str, spec: ExtensionSpec, watch: Sequence[str] | None = None, values: str | None = None
) -> str:
    """A digest of all that goes into a rendering. When it changes, a pivot is due. `values` is `status.valuesDigest`.

    What 0.1.0 did not have counts only when it is set, so that upgrading Clubhaul starts no pivot.
    """
    configuration = spec.configuration
    patches = [patch.to_object() for patch in configuration.patches] or None
    later: Object = {"watch": watch, "userRoles": None if spec.install.user_roles else False, "patches": patches}
    stored = spec.restoring_values(values)
    later |= {"values": (stored.digest if stored else values) or None, "releaseName": spec.install.release_name}
    given = {name: value for name, value in later.items() if value is not None}
    return digest_of([bundle, digest, configuration.inline, configuration.components, *([given] if given else [])])

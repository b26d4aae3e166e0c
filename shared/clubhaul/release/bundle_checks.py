"""What opm refuses in a registry+v1 bundle though Clubhaul can install it, and what in it has no effect."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from clubhaul.catalog import Bundle
from clubhaul.catalog.index import is_icon
from clubhaul.catalog.validate import release_faults
from clubhaul.content import Files
from clubhaul.differences import field_name
from clubhaul.documents import Document, Object, mappings_in, parse_documents
from clubhaul.documents.document import Steps
from clubhaul.documents.keys import nearest
from clubhaul.errors import InputError
from clubhaul.release.findings import Finding, Level, finding_of
from clubhaul.render.formats import HELM, MEDIA_TYPE_KEY, PLAIN, REGISTRY
from clubhaul.render.manifests import CRD, kind_of
from clubhaul.render.registry.bundle import ANNOTATIONS, RegistryBundle, read_annotations
from clubhaul.versions import parse_range, parse_version

_MODES = ("OwnNamespace", "SingleNamespace", "MultiNamespace", "AllNamespaces")
_SPEC_KEYS = """annotations apiservicedefinitions cleanup customresourcedefinitions description displayName icon install
installModes keywords labels links maintainers maturity minKubeVersion nativeAPIs provider relatedImages release
replaces selector skips version webhookdefinitions"""
_EXACT = ("olm.skipRange", "olm.operatorGroup", "olm.operatorNamespace", "olm.targetNamespaces", "olm.providedAPIs")
_PREFIX = "operators.operatorframework.io.bundle."
_BUNDLE_KEYS = ("mediatype.v1", "manifests.v1", "metadata.v1", "package.v1", "channels.v1", "channel.default.v1")
_NOUNS = {str: "text", int: "a whole number", bool: "true or false"}
_INTEGERS = """activeDeadlineSeconds containerPort defaultMode defaultUser deletionGracePeriodSeconds expirationSeconds
failureThreshold fsGroup generation hostPort initialDelaySeconds lun maxExpirationSeconds maxSkew minDomains
minReadySeconds partition periodSeconds priority progressDeadlineSeconds replicas revisionHistoryLimit runAsGroup
runAsUser seconds successThreshold supplementalGroups terminationGracePeriodSeconds timeoutSeconds tolerationSeconds
weight"""
_BOOLEANS = """allowPrivilegeEscalation automountServiceAccountToken blockOwnerDeletion chapAuthDiscovery
chapAuthSession controller enableServiceLinks enabled hostIPC hostNetwork hostPID hostProcess hostUsers optional paused
privileged readOnly readOnlyRootFilesystem runAsNonRoot setHostnameAsFQDN shareProcessNamespace sslEnabled stdin
stdinOnce supported tty"""
_TEXTS = """add admissionReviewVersions apiGroups apiVersion apiVersions args audience claimName command containerName
deploymentName description displayName dnsPolicy drop effect email fieldPath generateName group host hostname hostnames
image imagePullPolicy ip key keywords kind level maturity minKubeVersion mountPath name nameservers namespace
namespaces nodeName operator path prefix priorityClassName protocol release replaces resourceNames resources
runtimeClassName searches secretName serviceAccount serviceAccountName skips strategy subPath topologyKey type url
value values verbs version webhookPath workingDir x-descriptors"""
TYPES: dict[str, type] = {
    name: kind for kind, names in ((int, _INTEGERS), (bool, _BOOLEANS), (str, _TEXTS)) for name in names.split()
}
_TEXT_MAPS = {"annotations", "label", "labels", "matchLabels", "nodeSelector", "volumeAttributes"}
# Quantities, and what a descriptor or an exit code rule holds, may be either.
_FREE = {"limits", "requests", "overhead", "exitCodes", "managedFields", "status"}
_DESCRIPTORS = {"specDescriptors", "statusDescriptors", "actionDescriptors"}


def document_of(files: Files, kind: str, name: str) -> Document:
    """One of a bundle's objects as it was typed, for its lines."""
    named = re.compile(rb"""\bname"?:\s*["']?""" + re.escape(name.encode()))
    mentioning = (file for file in sorted(files) if file.startswith("manifests/") and named.search(files[file]))
    for whole in (document for file in mentioning for document in parse_documents(files[file], file)):
        listed = mappings_in(whole.value.get("items")) if isinstance(whole.value, dict) else []
        for document in [whole.part("items", index) for index in range(len(listed))] or [whole]:
            match document.value:
                case {"kind": found, "metadata": {"name": named_so}} if (found, str(named_so)) == (kind, name):
                    return document
    return Document({}, "manifests", 1)


def lines_of_crd(files: Files, name: str) -> Document:
    """A CRD can have tens of thousands of lines. One that has a file to itself is not built again to find them."""
    alone = re.compile(rb"(?ms)^kind: CustomResourceDefinition\s.*?^  name: " + re.escape(name.encode()) + rb"\s")
    for file, data in files.items():
        if (
            alone.search(data[:4096])
            and data.count(b"\nkind:") + data.startswith(b"kind:") == 1
            and b"\n---" not in data
        ):
            return Document({}, file, 1, text=data.decode(errors="replace"))
    return document_of(files, CRD[1], name)


def found_at(document: Document, steps: Steps, rule: str, level: Level, message: str, fix: str) -> Finding:
    return Finding(rule, level, document.source, document.line_of(*steps), message, fix)


def check_annotations(files: Files) -> Iterator[Finding]:
    """For a bundle of any format."""
    annotations = read_annotations(files)
    for document in parse_documents(files.get(ANNOTATIONS, b""), ANNOTATIONS):
        if (said := annotations.get(MEDIA_TYPE_KEY, REGISTRY)) not in (REGISTRY, PLAIN, HELM):
            fault, fix = f"The media type {said} is not known.", f"Use {REGISTRY}, {PLAIN} or {HELM}."
            yield found_at(document, ("annotations", MEDIA_TYPE_KEY), "invalid", "error", fault, fix)
        for key in annotations:
            rest = key[len(_PREFIX) :]
            if key.lower().startswith(_PREFIX) and (meant := nearest(rest, _BUNDLE_KEYS)) and key != _PREFIX + meant:
                fault, fix = f"The annotation {key} is not known.", f"Did you mean {_PREFIX}{meant}?"
                yield found_at(document, ("annotations", key), "ignored", "warning", fault, fix)


def check_registry_bundle(files: Files, bundle: RegistryBundle, csv: Document) -> Iterator[Finding]:
    for check in (_types, _version, _install_modes, _keys, _skip_range, _own_csv):
        yield from check(csv, bundle)
    yield from _crds(csv, bundle, files)
    for index, icon in enumerate(mappings_in(bundle.csv["spec"].get("icon"))):
        if not is_icon({"base64data": "".join(str(icon.get("base64data") or "").split())}):
            fault = "The icon is not base64, so a catalog leaves it out."
            yield found_at(csv, ("spec", "icon", index), "ignored", "warning", fault, "Encode it again.")


def _types(csv: Document, bundle: RegistryBundle) -> Iterator[Finding]:
    spec = {key: value for key, value in (csv.value.get("spec") or {}).items() if key in _SPEC_KEYS.split()}
    for steps, value, wanted in mistyped({"metadata": csv.value.get("metadata"), "spec": spec}):
        found = "a number" if isinstance(value, float) else _NOUNS[type(value)]
        fix = "Put it in quotes." if wanted is str else f"Write {_NOUNS[wanted]}, with no quotes."
        yield found_at(csv, steps, "invalid", "error", f"{field_name(steps)} is {found}, not {_NOUNS[wanted]}.", fix)


def _version(csv: Document, bundle: RegistryBundle) -> Iterator[Finding]:
    version, release = bundle.spec.version, str(bundle.csv["spec"].get("release") or "")
    faults = list(release_faults(Bundle(bundle.package, bundle.csv["metadata"]["name"], version, release)))
    try:
        parse_version(version, release, strict=True)
    except InputError as error:
        faults.append(str(error))
    yield from (finding_of("invalid", "error", f, csv.source, csv.line_of("spec", "version")) for f in faults)


def _install_modes(csv: Document, bundle: RegistryBundle) -> Iterator[Finding]:
    steps, fix = ("spec", "installModes"), f"Choose from {', '.join(_MODES)}."
    if not bundle.install_modes:
        yield found_at(csv, steps, "invalid", "error", "No install mode is supported, so it cannot be installed.", fix)
    for index, mode in enumerate(bundle.spec.install_modes):
        if mode.type not in _MODES:
            yield found_at(csv, (*steps, index), "ignored", "warning", f"{mode.type} is no install mode.", fix)


def _keys(csv: Document, bundle: RegistryBundle) -> Iterator[Finding]:
    for key in bundle.csv["metadata"].get("annotations") or ():
        if (meant := nearest(key, _EXACT)) and meant != key and key.lower() == meant.lower():
            fault, fix = f"The annotation {key} is in the wrong case, so it is lost.", f"Write {meant}."
            yield found_at(csv, ("metadata", "annotations", key), "invalid", "error", fault, fix)
        elif key != meant == "olm.skipRange":
            fault, fix = f"The annotation {key} is not known.", f"Did you mean {meant}?"
            yield found_at(csv, ("metadata", "annotations", key), "ignored", "warning", fault, fix)
    for key in (key for key in bundle.csv["spec"] if key not in _SPEC_KEYS.split()):
        if "skiprange" in key.lower():
            meant = "olm.skipRange in metadata.annotations"
        else:
            meant = nearest(key, _SPEC_KEYS.split())
        fix = f"Did you mean {meant}?" if meant else "Check its indentation, or remove it."
        yield found_at(csv, ("spec", key), "ignored", "warning", f"The key {key} is not known in spec.", fix)


def _skip_range(csv: Document, bundle: RegistryBundle) -> Iterator[Finding]:
    steps = ("metadata", "annotations", "olm.skipRange")
    if text := (bundle.csv["metadata"].get("annotations") or {}).get("olm.skipRange"):
        try:
            parsed = parse_range(str(text), "catalog")
        except InputError as error:
            yield finding_of("invalid", "error", str(error), csv.source, csv.line_of(*steps))
            return
        if parsed.needs_correction:
            fault = f"opm and OLM cannot read the skipRange {text!r}."
            yield found_at(csv, steps, "ignored", "warning", fault, f"Write {parsed.corrected!r}.")


def rules_of(bundle: RegistryBundle) -> Iterator[tuple[Steps, Object]]:
    strategy = bundle.spec.install.spec
    for key, listed in (("clusterPermissions", strategy.cluster_permissions), ("permissions", strategy.permissions)):
        for place, permission in enumerate(listed):
            for index, rule in enumerate(permission.rules):
                yield ("spec", "install", "spec", key, place, "rules", index), rule


def _own_csv(csv: Document, bundle: RegistryBundle) -> Iterator[Finding]:
    for steps, rule in rules_of(bundle):
        reads = any(verb in (rule.get("verbs") or ()) for verb in ("get", "list", "watch", "*"))
        resources, groups = rule.get("resources") or (), rule.get("apiGroups") or ()
        if reads and ("clusterserviceversions" in resources or ("*" in resources and "operators.coreos.com" in groups)):
            fault = "It asks to read ClusterServiceVersions. Neither Clubhaul nor OLM v1 creates one for it."
            yield found_at(csv, steps, "own-csv", "warning", fault, "Make sure that the operator runs without its own.")
            return


def _crds(csv: Document, bundle: RegistryBundle, files: Files) -> Iterator[Finding]:
    defined: dict[str, list[str]] = {}
    for crd in (obj for obj in bundle.others if kind_of(obj) == CRD):
        name, spec = crd["metadata"]["name"], crd["spec"]
        versions = defined[name] = [str(v["name"]) for v in spec.get("versions") or ()] or [str(spec["version"])]
        for version in (version for version, count in Counter(versions).items() if count > 1):
            steps = ("spec", "versions", versions.index(version, versions.index(version) + 1))
            fault = f"The CRD {name} has the version {version} twice."
            yield found_at(lines_of_crd(files, name), steps, "invalid", "error", fault, "Remove one.")
    for index, owned in enumerate(bundle.spec.customresourcedefinitions.owned):
        if owned.version not in (versions := defined[owned.name]):
            fault = f"It owns the version {owned.version or '(none)'} of {owned.name}, which that CRD lacks."
            fix = f"Name one of {', '.join(versions)}, or add it to the CRD."
            yield found_at(csv, ("spec", "customresourcedefinitions", "owned", index), "invalid", "error", fault, fix)


# Find a number where a ClusterServiceVersion wants text, and the reverse. opm decodes it into Go's types.
# Within a CSV a key has one type wherever it stands, so keys are listed by name. A test holds the lists against
# Kubernetes' own models. Unknown keys are passed over, as Go does.
def mistyped(value: Any, steps: Steps = (), wanted: type | None = None) -> Iterator[tuple[Steps, Any, type]]:
    """Each scalar of the wrong type: where it is, what it is, and what belongs there."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from mistyped(item, (*steps, index), wanted)
    elif isinstance(value, dict):
        holds_text = bool(steps) and steps[-1] in _TEXT_MAPS
        for key, member in value.items():
            if holds_text or not (key in _FREE or (key == "value" and _DESCRIPTORS.intersection(steps))):
                yield from mistyped(member, (*steps, key), str if holds_text else TYPES.get(key))
    elif wanted and value is not None and type(value) is not wanted:
        yield steps, value, wanted

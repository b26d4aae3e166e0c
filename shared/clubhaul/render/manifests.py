"""Read Kubernetes objects from a bundle's files, and know the few things about kinds that need no cluster."""

from collections.abc import Iterable, Iterator

from clubhaul.content import Files, open_file, size_of
from clubhaul.documents import Document, Object, parse_documents
from clubhaul.documents.document import MAX_NODES, Budget
from clubhaul.errors import InputError

Kind = tuple[str, str]
RBAC = "rbac.authorization.k8s.io"
ADMISSION = "admissionregistration.k8s.io"
CRD: Kind = ("apiextensions.k8s.io", "CustomResourceDefinition")
API_SERVICE: Kind = ("apiregistration.k8s.io", "APIService")
WEBHOOKS: set[Kind] = {(ADMISSION, "MutatingWebhookConfiguration"), (ADMISSION, "ValidatingWebhookConfiguration")}
MAX_MANIFEST_BYTES = 16 * 2**20
MAX_BUNDLE_BYTES = 256 * 2**20
_PIECE_BYTES = 2**20

# Published bundles leave apiVersion out of these kinds.
_IMPLIED_VERSIONS = {
    **dict.fromkeys(("ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"), f"{RBAC}/v1"),
    **dict.fromkeys(("ConfigMap", "Secret", "Service", "ServiceAccount"), "v1"),
    "ClusterServiceVersion": "operators.coreos.com/v1alpha1",
}
_CLUSTER_SCOPED = {
    "": {"Namespace", "Node", "PersistentVolume"},
    ADMISSION: {
        "MutatingAdmissionPolicy",
        "MutatingAdmissionPolicyBinding",
        "MutatingWebhookConfiguration",
        "ValidatingAdmissionPolicy",
        "ValidatingAdmissionPolicyBinding",
        "ValidatingWebhookConfiguration",
    },
    "apiextensions.k8s.io": {"CustomResourceDefinition"},
    "apiregistration.k8s.io": {"APIService"},
    "console.openshift.io": {
        "ConsoleCLIDownload",
        "ConsoleLink",
        "ConsolePlugin",
        "ConsoleQuickStart",
        "ConsoleYAMLSample",
    },
    "flowcontrol.apiserver.k8s.io": {"FlowSchema", "PriorityLevelConfiguration"},
    "networking.k8s.io": {"IngressClass"},
    "node.k8s.io": {"RuntimeClass"},
    RBAC: {"ClusterRole", "ClusterRoleBinding"},
    "scheduling.k8s.io": {"PriorityClass"},
    "security.openshift.io": {"SecurityContextConstraints"},
    "storage.k8s.io": {"CSIDriver", "StorageClass"},
}


def kind_of(obj: Object) -> Kind:
    """A kind is its group and its name: bundles ship a Service or a Role of their own group."""
    return obj["apiVersion"].rpartition("/")[0], obj["kind"]


def asks_to_be_kept(obj: Object) -> bool:
    policy = (obj["metadata"].get("annotations") or {}).get("helm.sh/resource-policy")
    return str(policy).strip().lower() == "keep"


def cluster_scoped_kinds(objects: Iterable[Object]) -> set[Kind]:
    """The built-in ones, and those that the CRDs among these objects define."""
    kinds = {(group, kind) for group, names in _CLUSTER_SCOPED.items() for kind in names}
    specs = (obj.get("spec") or {} for obj in objects if kind_of(obj) == CRD)
    return kinds | {(s["group"], s["names"]["kind"]) for s in specs if s.get("scope") == "Cluster"}


def bundle_budget() -> Budget:
    """The applier holds all of a bundle's objects at once."""
    return Budget(max_nodes=MAX_NODES, max_bytes=MAX_BUNDLE_BYTES)


def read_manifests(files: Files, first: str = "") -> Iterator[Document]:
    """In the order of the files' names, but those that contain `first` come first."""
    budget = bundle_budget()
    for name in sorted(files, key=lambda name: (first not in name, name)):
        if name.startswith("manifests/") and not name.rpartition("/")[2].startswith("."):
            for piece in pieces(files, name):
                yield from read_objects(piece, name, budget)


def read_objects(data: bytes, source: str, budget: Budget) -> Iterator[Document]:
    for document in parse_documents(data, source, budget):
        yield from objects_in(document)


def pieces(files: Files, name: str) -> Iterator[bytes]:
    """A file in runs of whole documents, so that a huge one is never held. Blank lines keep line numbers true."""
    if size_of(files, name) <= _PIECE_BYTES:
        yield files[name]
        return
    piece, lines = bytearray(), 0
    with open_file(files, name) as file:
        while line := file.readline(_PIECE_BYTES):
            if len(piece) > _PIECE_BYTES and piece.endswith(b"\n") and line.rstrip() == b"---":
                yield b"\n" * lines + piece
                piece, lines = bytearray(), lines + piece.count(b"\n")
            piece += line
            if len(piece) > MAX_MANIFEST_BYTES:
                raise InputError(f"{name} has a document of over {MAX_MANIFEST_BYTES // 2**20} MiB. Split it with ---.")
    yield b"\n" * lines + piece


def objects_in(document: Document) -> Iterator[Document]:
    obj = document.value
    if not isinstance(obj, dict) or not isinstance(obj.get("kind"), str):
        raise InputError(f"{document.where}: this is not a Kubernetes object, as it has no kind. Add it or remove it.")
    if obj["kind"].endswith("List") and isinstance(obj.get("items"), list):
        for item in obj["items"]:
            yield from objects_in(Document(item, document.source, document.line, document.spellings))
        return
    metadata = obj.get("metadata")
    document.keep_text(metadata, "name", "namespace")
    if "apiVersion" not in obj and obj["kind"] in _IMPLIED_VERSIONS:
        obj["apiVersion"] = _IMPLIED_VERSIONS[obj["kind"]]
    if not isinstance(obj.get("apiVersion"), str):
        raise InputError(f"{document.where}: this {obj['kind']} has no apiVersion. Add it.")
    if not isinstance(metadata, dict) or not isinstance(metadata.get("name"), str) or not metadata["name"]:
        raise InputError(f"{document.where}: this {obj['kind']} has no metadata.name. Add it.")
    keep_metadata_text(document, metadata)
    yield document


def keep_metadata_text(document: Document, metadata: Object) -> None:
    for field in ("labels", "annotations"):
        if not isinstance(metadata.get(field) or {}, dict):
            raise InputError(f"{document.where}: {field} must be a mapping of names to text. Correct it.")
        document.keep_text(metadata.get(field))

"""Whether a version of Kubernetes is too new for a bundle. This only warns: no decision depends on it."""

from collections.abc import Iterable, Mapping

from clubhaul.catalog import Bundle, Package
from clubhaul.catalog.csv import OPENSHIFT_TYPE, first_minor
from clubhaul.errors import InputError
from clubhaul.resolve.fit import kube_numbers
from clubhaul.resolve.request import Facts

_OPENSHIFT_API = "config.openshift.io/v1 ClusterVersion"
# The minor of Kubernetes that the first release of each major is built on. OpenShift 5.0 and 4.23 are the same code.
_OPENSHIFT_STARTS = {4: 13, 5: 36}
# The minor release of Kubernetes that stops serving a whole API version, or one kind of it.
_REMOVED = {
    16: (
        "apps/v1beta1",
        "apps/v1beta2",
        *(f"extensions/v1beta1 {kind}" for kind in ("DaemonSet", "Deployment", "NetworkPolicy", "ReplicaSet")),
        "extensions/v1beta1 PodSecurityPolicy",
    ),
    22: (
        "admissionregistration.k8s.io/v1beta1 MutatingWebhookConfiguration",
        "admissionregistration.k8s.io/v1beta1 ValidatingWebhookConfiguration",
        "apiextensions.k8s.io/v1beta1",
        "apiregistration.k8s.io/v1beta1",
        "authentication.k8s.io/v1beta1 TokenReview",
        "authorization.k8s.io/v1beta1",
        "certificates.k8s.io/v1beta1 CertificateSigningRequest",
        "coordination.k8s.io/v1beta1 Lease",
        "extensions/v1beta1",
        "networking.k8s.io/v1beta1 Ingress",
        "networking.k8s.io/v1beta1 IngressClass",
        "rbac.authorization.k8s.io/v1beta1",
        "scheduling.k8s.io/v1beta1 PriorityClass",
        *(f"storage.k8s.io/v1beta1 {kind}" for kind in ("CSIDriver", "CSINode", "StorageClass", "VolumeAttachment")),
    ),
    25: (
        "autoscaling/v2beta1",
        "batch/v1beta1",
        "discovery.k8s.io/v1beta1",
        "events.k8s.io/v1beta1",
        "node.k8s.io/v1beta1",
        "policy/v1beta1",
    ),
    26: ("autoscaling/v2beta2", "flowcontrol.apiserver.k8s.io/v1beta1"),
    27: ("storage.k8s.io/v1beta1 CSIStorageCapacity",),
    29: ("flowcontrol.apiserver.k8s.io/v1beta2",),
    32: ("flowcontrol.apiserver.k8s.io/v1beta3",),
    33: ("authentication.k8s.io/v1beta1 SelfSubjectReview",),
    34: (
        "admissionregistration.k8s.io/v1beta1 ValidatingAdmissionPolicy",
        "admissionregistration.k8s.io/v1beta1 ValidatingAdmissionPolicyBinding",
    ),
    37: (
        "networking.k8s.io/v1beta1 IPAddress",
        "networking.k8s.io/v1beta1 ServiceCIDR",
        "storage.k8s.io/v1beta1 VolumeAttributesClass",
    ),
    38: ("resource.k8s.io/v1beta1",),
    39: ("resource.k8s.io/v1beta2",),
}
_REMOVED_IN = {api: minor for minor, apis in _REMOVED.items() for api in apis}


def kubernetes_of(openshift: str) -> str:
    found = kube_numbers(openshift)
    if not found or found[0] not in _OPENSHIFT_STARTS:
        raise InputError(f"{openshift[:80]!r} is not a version of OpenShift 4 or 5. Write it like 4.18.")
    return f"1.{found[1] + _OPENSHIFT_STARTS[found[0]]}"


def removed_apis(apis: Iterable[str], facts: Facts) -> dict[str, str]:
    """Those of some `group/version Kind` that the cluster's version no longer serves, with when each went."""
    minors = {api: _REMOVED_IN.get(api) or _REMOVED_IN.get(api.partition(" ")[0]) for api in sorted(apis)}
    return {api: f"1.{minor}" for api, minor in minors.items() if minor and _minor(facts.kube_version) >= (1, minor)}


def past_highest(bundle: Bundle, facts: Facts) -> str:
    """What the bundle declares, if the cluster is past that. A declaration includes every patch of its minor.

    On a cluster that is known not to be OpenShift, a limit for Kubernetes replaces that for OpenShift.
    """
    here, own = _minor(facts.kube_version), bundle.max_kube_version
    if own and here > _minor(own):
        return f"declares Kubernetes {own} as its highest version"
    listed = (item.value for item in bundle.properties if item.type == OPENSHIFT_TYPE)
    openshift = first_minor([*listed, bundle.max_openshift_version])
    known = openshift.startswith(tuple(f"{major}." for major in _OPENSHIFT_STARTS))
    counts = known and (not own or facts.apis is None or _OPENSHIFT_API in facts.apis)
    if counts and here > _minor(built_on := kubernetes_of(openshift)):
        return f"declares OpenShift {openshift}, which is Kubernetes {built_on}, as its highest version"
    return ""


def as_listed(bundle: Bundle, packages: Mapping[str, Package]) -> Bundle:
    """What a catalog says now of an installed bundle. A status that an earlier release wrote has no highest version."""
    package = packages.get(bundle.package)
    return package.bundles.get(bundle.name, bundle) if package else bundle


def _minor(version: str | None) -> tuple[int, ...]:
    return (kube_numbers(version or "") or ())[:2]

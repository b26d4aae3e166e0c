"""The Pod Security Standards, as the API server's admission applies them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from clubhaul.documents import Object, at, mapping_at, mappings_in
from clubhaul.render.pods import Pod

ENFORCE_LABEL = "pod-security.kubernetes.io/enforce"
# Laxest first.
LEVELS = ("privileged", "baseline", "restricted")

_CAPABILITIES = (
    *("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD", "NET_BIND_SERVICE"),
    *("SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"),
)
_IPV4_SYSCTLS = (
    *("ip_local_port_range", "ip_local_reserved_ports", "ip_unprivileged_port_start", "ping_group_range"),
    *("tcp_syncookies", "tcp_fin_timeout", "tcp_rmem", "tcp_wmem"),
    *("tcp_keepalive_time", "tcp_keepalive_intvl", "tcp_keepalive_probes"),
)
_SYSCTLS = ("kernel.shm_rmid_forced", *(f"net.ipv4.{name}" for name in _IPV4_SYSCTLS))
_SELINUX_TYPES = (None, "", "container_t", "container_init_t", "container_kvm_t", "container_engine_t")
_CONFINED = (None, "RuntimeDefault", "Localhost")
_VOLUME_FIELDS = (
    *("name", "configMap", "csi", "downwardAPI", "emptyDir", "ephemeral", "image"),
    *("persistentVolumeClaim", "projected", "secret"),
)


class Violation(NamedTuple):
    # The laxest level that forbids it.
    level: str
    reason: str
    # The minor version of Kubernetes that brought the check.
    since: int = 0


def violations(pod: Pod) -> list[Violation]:
    return list(dict.fromkeys((*_baseline(pod), *_restricted(pod))))


def strictest_level(found: list[Violation]) -> str:
    """The strictest level that admits a pod with these violations."""
    return LEVELS[min((LEVELS.index(violation.level) for violation in found), default=len(LEVELS)) - 1]


def refused_by(namespace: Object, found: list[Violation]) -> list[Violation]:
    """Those that a Namespace's labels forbid. A cluster's own defaults and exemptions cannot be seen from here."""
    labels = mapping_at(namespace, "metadata", "labels")
    level = LEVELS.index(labels[ENFORCE_LABEL]) if labels.get(ENFORCE_LABEL) in LEVELS else 0
    # OpenShift fills in what `restricted` asks for before it checks a pod.
    if "openshift.io/sa.scc.uid-range" in mapping_at(namespace, "metadata", "annotations"):
        level = min(level, 1)
    pinned = str(labels.get(f"{ENFORCE_LABEL}-version")).removeprefix("v1.")
    return [v for v in found if LEVELS.index(v.level) <= level and (not pinned.isdecimal() or v.since <= int(pinned))]


def _baseline(pod: Pod) -> Iterator[Violation]:
    def forbid(forbidden: object, reason: str, since: int = 0) -> Iterator[Violation]:
        if forbidden:
            yield Violation("baseline", reason, since)

    for field in ("hostNetwork", "hostPID", "hostIPC"):
        yield from forbid(pod.spec.get(field), f"it sets {field}")
    for volume in mappings_in(pod.spec.get("volumes")):
        yield from forbid(volume.get("hostPath") is not None, f"volume {volume.get('name')} is a hostPath")
    for sysctl in mappings_in(at(pod.spec, "securityContext", "sysctls")):
        yield from forbid(sysctl.get("name") not in _SYSCTLS, f"it sets the sysctl {sysctl.get('name')}")
    for key, value in mapping_at(pod.metadata, "annotations").items():
        if key.startswith("container.apparmor.security.beta.kubernetes.io/"):
            confined = value in ("", "runtime/default") or str(value).startswith("localhost/")
            yield from forbid(not confined, "it switches AppArmor off")
    for who, holder in (("it", pod.spec), *_named(pod)):
        context = mapping_at(holder, "securityContext")
        labels = mapping_at(context, "seLinuxOptions")
        relabelled = labels.get("type") not in _SELINUX_TYPES or labels.get("user") or labels.get("role")
        yield from forbid(relabelled, f"{who} sets seLinuxOptions")
        yield from forbid(at(context, "appArmorProfile", "type") not in _CONFINED, f"{who} switches AppArmor off")
        yield from forbid(at(context, "seccompProfile", "type") not in _CONFINED, f"{who} switches seccomp off", 19)
        yield from forbid(at(context, "windowsOptions", "hostProcess"), f"{who} is a host process")
        yield from forbid(context.get("privileged"), f"{who} is privileged")
        unmasked = context.get("procMount") not in (None, "Default") and pod.spec.get("hostUsers") is not False
        yield from forbid(unmasked, f"{who} unmasks /proc")
        for added in _capabilities(context, "add"):
            yield from forbid(added not in _CAPABILITIES, f"{who} adds the capability {added}")
        yield from forbid(any(p.get("hostPort") for p in mappings_in(holder.get("ports"))), f"{who} uses a hostPort")
        probes = (holder.get(f"{name}Probe") for name in ("liveness", "readiness", "startup"))
        handlers = (*probes, *mapping_at(holder, "lifecycle").values())
        remote = any(at(handler, way, "host") for handler in handlers for way in ("httpGet", "tcpSocket"))
        yield from forbid(remote, f"{who} names a host in a probe or hook", 34)


def _restricted(pod: Pod) -> Iterator[Violation]:
    def require(met: object, reason: str, since: int = 0) -> Iterator[Violation]:
        if not met:
            yield Violation("restricted", reason, since)

    shared = mapping_at(pod.spec, "securityContext")
    for volume in mappings_in(pod.spec.get("volumes")):
        for field in (field for field, source in volume.items() if source is not None and field != "hostPath"):
            yield from require(field in _VOLUME_FIELDS, f"volume {volume.get('name')} is of type {field}")
    for who, container in _named(pod):
        own = mapping_at(container, "securityContext")
        # From Kubernetes 1.35, root in a user namespace is allowed.
        if pod.spec.get("hostUsers") is not False:
            said = {context.get("runAsNonRoot") is True for context in (shared, own) if _has(context, "runAsNonRoot")}
            yield from require(said == {True}, f"{who} lacks runAsNonRoot: true")
            yield from require(0 not in (shared.get("runAsUser"), own.get("runAsUser")), f"{who} has runAsUser: 0", 23)
        if at(pod.spec, "os", "name") != "windows":
            contained = own.get("allowPrivilegeEscalation") is False
            yield from require(contained, f"{who} lacks allowPrivilegeEscalation: false", 8)
            profiled = _has(own, "seccompProfile") or _has(shared, "seccompProfile")
            yield from require(profiled, f"{who} lacks a seccompProfile", 19)
            yield from require("ALL" in _capabilities(own, "drop"), f"{who} does not drop ALL capabilities", 22)
            for added in (added for added in _capabilities(own, "add") if added in _CAPABILITIES):
                yield from require(added == "NET_BIND_SERVICE", f"{who} adds the capability {added}", 22)


def _named(pod: Pod) -> list[tuple[str, Object]]:
    return [(f"container {container.get('name')}", container) for container in pod.containers]


def _has(context: Object, field: str) -> bool:
    return context.get(field) is not None


def _capabilities(context: Object, change: str) -> list[Any]:
    found = at(context, "capabilities", change)
    return found if isinstance(found, list) else []

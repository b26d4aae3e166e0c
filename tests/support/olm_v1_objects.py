"""What OLM v1 and the issuers of its certificates leave on a cluster, and what must be left of it after a takeover."""

import base64
import gzip
import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from clubhaul import render_bundle
from clubhaul.api.names import OLM
from clubhaul.documents import dump_yaml
from clubhaul.kube import Ref
from clubhaul.local.bundles import checked_bundle
from clubhaul.render.serving_certificates import CERTIFICATE_ANNOTATION
from tests.support.olm_v1 import NAMESPACE, admin_account
from tests.support.rbac import crd, plain
from tests.support.real_installs import LEFTOVER_KINDS

GROUP = OLM.extension.group
FINALIZERS = [f"{GROUP}/cleanup-unpack-cache", f"{GROUP}/cleanup-contentmanager-cache"]
ISSUED = [Ref("cert-manager.io/v1", kind) for kind in ("Certificate", "Issuer")]


def encoded(data):
    return base64.b64encode(data).decode()


def serve_apis(stack):
    extensions = crd(OLM.extension.kind, GROUP)
    extensions["spec"]["scope"] = "Cluster"
    for each in (extensions, *(crd(ref.kind, ref.group) for ref in ISSUED)):
        stack.wait_established(stack.apply(each)["metadata"]["name"])
    stack.apply(Ref("v1", "Namespace", NAMESPACE).stub())


def records(name, facts, objects, status="deployed", number=1):
    """One revision, in two Secrets."""
    labels = {"package-name": facts.package, "bundle-name": facts.name, "bundle-version": facts.version}
    release = {"name": name, "namespace": name, "info": {"status": status}, "manifest": dump_yaml(objects)}
    packed = gzip.compress(json.dumps(release | {"labels": {f"{GROUP}/{k}": v for k, v in labels.items()}}).encode())
    key = f"sh.helm.release.v1.{name}.v{number}"
    rest = plain("v1", "Secret", f"{key}-rest", NAMESPACE, data={"chunk": encoded(packed[100:])})
    more = encoded(json.dumps([f"{key}-rest"]).encode())
    index = plain("v1", "Secret", key, NAMESPACE, data={"chunk": encoded(packed[:100]), "extraChunks": more})
    common = {"owner": "operator-controller", "key": key}
    index["metadata"]["labels"] = common | {"type": "index", "name": name, "status": status, "version": str(number)}
    rest["metadata"]["labels"] = common | {"type": "chunk"}
    return index, rest


def owned_by(owner):
    named = {key: owner["metadata"][key] for key in ("name", "uid")}
    return {"ownerReferences": [{"apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": True} | named]}


def lay_out(stack, folder, *, openshift=False):
    """As OLM v1 installs the bundle in `folder`, under the package's name."""
    name = (facts := checked_bundle(folder).facts).package
    admin_account(stack, name, "installer")
    source = {"sourceType": "Catalog", "catalog": {"packageName": name, "channels": ["stable"]}}
    spec = {"namespace": name, "serviceAccount": {"name": "installer"}, "source": source}
    status = {"install": {"bundle": {"name": facts.name, "version": facts.version}}}
    theirs = plain(*OLM.extension[:2], name, spec=spec, status=status)
    theirs["metadata"]["finalizers"] = FINALIZERS
    olm = replace(stack.kube, manager="operator-controller")
    theirs, objects = stack.run(olm.create(theirs)), render_bundle(folder, name, {}, name=f"{name}-of-olm")
    for service in [obj for obj in objects if obj["kind"] == "Service"]:
        secret = service["metadata"]["annotations"].pop(CERTIFICATE_ANNOTATION)
        if openshift:
            service["metadata"]["annotations"]["service.beta.openshift.io/serving-cert-secret-name"] = secret
        else:
            objects += [plain(*ref[:2], secret, name, spec={"secretName": secret}) for ref in ISSUED]
        injected = "service.beta.openshift.io/inject-cabundle" if openshift else "cert-manager.io/inject-ca-from"
        for hooks in (obj for obj in objects if "webhooks" in obj):
            hooks["metadata"]["annotations"] = {injected: "true" if openshift else f"{name}/{secret}"}
    for obj in objects:
        metadata, owner = obj["metadata"], {OLM.owner_kind_label: OLM.extension.kind, OLM.owner_name_label: name}
        metadata |= {"labels": metadata.get("labels", {}) | owner} | owned_by(theirs)
        helm = {"meta.helm.sh/release-name": name, "meta.helm.sh/release-namespace": name}
        marks = {"labels": metadata["labels"] | {"app.kubernetes.io/managed-by": "Helm"}}
        marks["annotations"] = metadata.get("annotations", {}) | helm
        stack.run(olm.create(obj | {"metadata": metadata | marks}))
    index, rest = records(name, facts, objects)
    index = stack.run(olm.create(index | {"metadata": index["metadata"] | owned_by(theirs)}))
    stack.run(olm.create(rest | {"metadata": rest["metadata"] | owned_by(index)}))
    return theirs


def webhooks(stack, labels):
    kinds = (kind for kind in LEFTOVER_KINDS if "Webhook" in kind.kind)
    return [obj for kind in kinds for obj in stack.run(stack.kube.items(kind, labels=labels))]


def issue_certificate(stack, namespace, *, openshift=False):
    """What cert-manager makes of the namespace's Certificate, or OpenShift of its Service. Returns the authority."""
    callers = webhooks(stack, f"{OLM.owner_name_label}={namespace}")
    service = callers[0]["webhooks"][0]["clientConfig"]["service"]["name"]
    kind = Ref("v1", "Service") if openshift else ISSUED[0]
    (asking,) = stack.run(stack.kube.items(kind._replace(namespace=namespace)))
    key, now = rsa.generate_private_key(65537, 2048), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, namespace)])
    builder = x509.CertificateBuilder(subject, subject, key.public_key(), 1, now, now + timedelta(days=730))
    hosts = x509.SubjectAlternativeName([x509.DNSName(f"{service}.{namespace}.svc")])
    pem = serialization.Encoding.PEM
    authority = builder.add_extension(hosts, critical=False).sign(key, hashes.SHA256()).public_bytes(pem)
    private = key.private_bytes(pem, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption())
    data = {"tls.crt": encoded(authority), "tls.key": encoded(private)}
    name = f"{service}-cert" if openshift else asking["spec"]["secretName"]
    secret = plain("v1", "Secret", name, namespace, type="kubernetes.io/tls", data=data)
    secret["metadata"] |= owned_by(asking)
    if openshift:
        secret["metadata"]["annotations"] = {"service.beta.openshift.io/originating-service-name": service}
    else:
        secret["metadata"]["annotations"] = {"cert-manager.io/certificate-name": asking["metadata"]["name"]}
        secret["metadata"]["labels"], data["ca.crt"] = {"controller.cert-manager.io/fao": "true"}, encoded(authority)
    stack.run(replace(stack.kube, manager="issuer").create(secret))
    injected = [{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": encoded(authority)}]
    for caller in callers:
        stack.run(replace(stack.kube, manager="injector").patch(Ref.of(caller), injected))
    return authority


def check_trust(stack, name, authority):
    """A pod may serve the old certificate or the new one."""
    callers = webhooks(stack, f"clubhaul.dev/owner-name={name}")
    (deployment,) = stack.run(stack.kube.items(Ref("apps/v1", "Deployment", namespace=name)))
    (volume,) = (each for each in deployment["spec"]["template"]["spec"]["volumes"] if each["name"] == "webhook-cert")
    secret = stack.get("v1", "Secret", volume["secret"]["secretName"], name)
    (trusted,) = {base64.b64decode(caller["webhooks"][0]["clientConfig"]["caBundle"]) for caller in callers}
    assert authority in trusted
    assert not any("annotations" in caller["metadata"] for caller in callers)
    served = x509.load_pem_x509_certificate(base64.b64decode(secret["data"]["tls.crt"]))
    served.verify_directly_issued_by(x509.load_pem_x509_certificates(trusted)[-1])
    assert secret["metadata"]["labels"] == {"clubhaul.dev/owner-kind": "Extension", "clubhaul.dev/owner-name": name}
    assert not {"annotations", "ownerReferences"} & set(secret["metadata"])


def everything(stack):
    kinds = [*LEFTOVER_KINDS, *ISSUED, Ref(*OLM.extension[:2])]
    return [obj for kind in kinds for obj in stack.run(stack.kube.items(kind, metadata_only=True))]


def traces_of_olm(stack):
    """The objects that are OLM v1's, or have a mark of it, of its Helm or of an issuer."""
    marks = (f"{GROUP}/", "meta.helm.sh/", '"operator-controller"', "inject-cabundle", "serving-cert-secret-name")
    found = ((obj, json.dumps(obj["metadata"])) for obj in everything(stack) if GROUP not in obj["metadata"]["name"])
    return [str(Ref.of(o)) for o, text in found if o["kind"] == OLM.extension.kind or any(m in text for m in marks)]


def running(stack, *names):
    """What a takeover must leave as it is: the CRDs, the Deployments, and their ReplicaSets and pods."""
    kinds = [Ref("apps/v1", "Deployment"), Ref("apps/v1", "ReplicaSet"), Ref("v1", "Pod")]
    found = [
        obj for name in names for kind in kinds for obj in stack.run(stack.kube.items(kind._replace(namespace=name)))
    ]
    crds = stack.run(stack.kube.items(LEFTOVER_KINDS[0], metadata_only=True))
    found += [obj for obj in crds if set(names) & set(obj["metadata"].get("labels", {}).values())]
    return {Ref.of(obj): obj["metadata"]["uid"] for obj in found}

"""OpenShift's catalogs and registry settings, on a plain API server.

With OPENSHIFT_API naming a checkout of github.com/openshift/api, its real CRDs are used. Otherwise they take any spec.
"""

import json
import os
from pathlib import Path

import pytest

from clubhaul.api import ClusterCatalog
from clubhaul.api.definitions import definitions
from clubhaul.api.names import OLM, OWN
from clubhaul.documents import dump_yaml, read_documents
from clubhaul.kube import Ref
from clubhaul_dev import sample
from tests.support.chart import rendered
from tests.support.programs import clubhaul
from tests.support.source_servers import docker_config
from tests.support.sources import write
from tests.support.stack import running_stack

CONFIG = "config.openshift.io/v1"
KINDS = {"ImageDigestMirrorSet": "imagedigestmirrorsets", "ImageTagMirrorSet": "imagetagmirrorsets", "Image": "images"}
# Nothing listens there.
SOURCE, DOWN = "127.0.0.1:1/vendor", "127.0.0.1:2/down"


def crd_of(kind, plural):
    if checkout := os.environ.get("OPENSHIFT_API"):
        (file,) = Path(checkout, "config/v1/zz_generated.crd-manifests").glob(f"*_{plural}.crd.yaml")
        return next(iter(read_documents(file))).value
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {"group": "config.openshift.io", "scope": "Cluster", "names": {"kind": kind, "plural": plural}}
    spec["versions"] = [{"name": "v1", "served": True, "storage": True, "schema": schema}]
    return Ref("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.config.openshift.io").stub() | {
        "spec": spec
    }


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with running_stack(tmp_path_factory.mktemp("stack"), api=OWN) as running:
        crds = [*(crd_of(*names) for names in KINDS.items()), definitions(OLM)[0]]
        for obj in (*crds, *(Ref("v1", "Namespace", f"openshift-config{end}").stub() for end in ("", "-managed"))):
            running.apply(obj)
        for obj in rendered({"api": "Own"}, f"--api-versions={CONFIG}"):
            if obj["metadata"].get("namespace", "").startswith("openshift-"):
                running.apply(obj)
        running.wait_established(*(each["metadata"]["name"] for each in crds))
        yield running


@pytest.mark.slow
def test_olms_catalog_is_pulled_from_the_mirrors_with_the_clusters_login_and_authority(stack, servers):
    def push(kind, folder, name):
        env = {"DOCKER_CONFIG": str(servers.folder), "CLUBHAUL_SOURCE_CA_FILE": str(servers.ca)}
        return clubhaul(kind, "push", folder, f"{servers.registry}/{name}", env=env).stdout.split("@")[-1].strip()

    def fails(saying):
        return stack.wait_for(ClusterCatalog, "vendor", "Progressing", saying=saying).status.condition("Progressing")

    def mirror_set(kind, field, *mirrors):
        entry = {"source": SOURCE, "mirrors": list(mirrors), "mirrorSourcePolicy": "NeverContactSource"}
        stack.apply(Ref(CONFIG, kind, "site").stub() | {"spec": {field: [entry]}})

    write(servers.folder, {"config.json": docker_config(servers.registry)})
    sample.write_bundle(folder := stack.scratch(), "lantern", "1.0.0")
    blobs = sample.catalog_blobs("lantern", ["1.0.0"])
    blobs[-1]["image"] = f"{SOURCE}/bundle@{push('bundle', folder, 'digests/bundle:1')}"
    push("catalog", write(stack.scratch(), {"catalog.yaml": dump_yaml(blobs)}), "tags/index:v4.19")
    mirror_set("ImageTagMirrorSet", "imageTagMirrors", DOWN, f"{servers.registry}/tags")
    mirror_set("ImageDigestMirrorSet", "imageDigestMirrors", f"{servers.registry}/empty", f"{servers.registry}/digests")
    source = {"type": "Image", "image": {"ref": f"{SOURCE}/index:v4.19", "pollIntervalMinutes": 10}}
    theirs = stack.apply(Ref(*OLM.catalog[:2], "vendor").stub() | {"spec": {"priority": -100, "source": source}})
    assert [obj["kind"] for obj in json.loads(stack.clubhaul("catalog", "adopt", "-ojson").stdout)["items"]] == [
        "Catalog"
    ]
    assert stack.read(ClusterCatalog, "vendor") is None
    stack.clubhaul("catalog", "adopt", "--apply")

    assert "127.0.0.1:1 " not in fails("is not trusted").message
    bundle = Ref("v1", "ConfigMap", "trusted-ca-bundle", "openshift-config-managed")
    stack.apply(bundle.stub() | {"data": {"ca-bundle.crt": servers.ca.read_text()}})
    fails("wants credentials")
    secret = Ref("v1", "Secret", "pull-secret", "openshift-config").stub() | {"type": "kubernetes.io/dockerconfigjson"}
    stack.apply(secret | {"stringData": {".dockerconfigjson": docker_config(servers.registry)}})
    assert stack.wait_for(ClusterCatalog, "vendor", "Serving", status="True").spec.priority == -100

    by_host = {servers.registry.replace(":", ".."): servers.ca.read_text(), "other.example": "no certificate"}
    stack.apply(Ref("v1", "ConfigMap", "registries", "openshift-config").stub() | {"data": by_host})
    stack.apply(Ref(CONFIG, "Image", "cluster").stub() | {"spec": {"additionalTrustedCA": {"name": "registries"}}})
    stack.run(stack.kube.delete(bundle))
    stack.extension("lantern")
    stack.wait_ready("lantern", "1.0.0")
    assert stack.get(*Ref.of(theirs)) == theirs

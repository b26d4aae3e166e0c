"""One real package on a stack: its part of the community catalog, and some of its bundles."""

import json

from tests.support.data import real_data


def real_blobs(package):
    with (real_data() / "community/catalog.json").open() as lines:
        blobs = [json.loads(line) for line in lines if f'"{package}"' in line]
    return [blob for blob in blobs if blob.get("package", blob.get("name")) == package]


def push_real(stack, package, versions):
    folders = {f"{package}/{version}" for version in versions}
    for image, about in json.loads((real_data() / "images.json").read_text()).items():
        if about["folder"] in folders:
            stack.push(real_data() / "bundles" / about["folder"], image)


def publish_real(stack, package, versions):
    push_real(stack, package, versions)
    stack.publish(package, "\n".join(map(json.dumps, real_blobs(package))))

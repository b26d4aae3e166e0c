"""An author's bundle folders, and the edits that people make to them."""

from clubhaul.content import list_files, read_files
from clubhaul.documents import dump_yaml, read_documents
from clubhaul_dev import sample

IMAGES = ("--bundle-image", "registry.example/{package}:{version}")
ANNOTATION = "operators.operatorframework.io.bundle."


def tree(folder):
    return read_files(folder, list_files(folder))


def edit(path, change):
    change(value := next(read_documents(path)).value)
    path.write_text(dump_yaml([value]))


def csv_file(folder):
    return next(folder.glob("manifests/*.clusterserviceversion.yaml"))


def crd_file(folder):
    return folder / "manifests/lanterns.crd.yaml"


def retype(path, old, new):
    text = path.read_text()
    assert old in text, text
    path.write_text(text.replace(old, new, 1))


def line_of(path, words):
    return next(number for number, line in enumerate(path.read_text().splitlines(), 1) if words in line)


def pod_of(csv):
    return csv["spec"]["install"]["spec"]["deployments"][0]["spec"]["template"]["spec"]


def bundle(root, version, package="lantern", *, replaces=None, channel=None, **spec):
    """The sample's bundle in root/package/version, with more in its CSV's spec."""
    sample.write_bundle(folder := root / package / version, package, version)
    spec |= {"replaces": f"{package}.v{replaces}"} if replaces else {}
    edit(csv_file(folder), lambda csv: csv["spec"].update(spec))
    if channel:
        names = dict.fromkeys((f"{ANNOTATION}channels.v1", f"{ANNOTATION}channel.default.v1"), channel)
        edit(folder / "metadata/annotations.yaml", lambda file: file["annotations"].update(names))
    return folder

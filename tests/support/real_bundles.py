"""Real bundles on the local stack."""

import shutil

import msgspec

from clubhaul.local.bundles import checked_bundle


def renamed_copy(folder, package, new_name, into):
    """The same bundle under another package name."""
    shutil.copytree(folder, into, dirs_exist_ok=True, copy_function=shutil.copyfile)
    annotations = into / "metadata/annotations.yaml"
    annotations.write_text(annotations.read_text().replace(package, new_name))
    return into


def push_chain(stack, folders):
    """Push the bundles of one package, and return the blobs of a channel in which each replaces the one before."""
    blobs, entries = [], []
    for folder in folders:
        facts = checked_bundle(folder).facts
        image = f"registry.example/real/{facts.package}:{facts.version}"
        stack.push(folder, image)
        entries.append({"name": facts.name} | ({"replaces": entries[-1]["name"]} if entries else {}))
        bundle = {"schema": "olm.bundle", "package": facts.package, "name": facts.name, "image": image}
        blobs.append(bundle | {"properties": msgspec.to_builtins(list(facts.properties))})
    return [
        {"schema": "olm.package", "name": facts.package, "defaultChannel": "stable"},
        {"schema": "olm.channel", "package": facts.package, "name": "stable", "entries": entries},
        *blobs,
    ]


def watching(namespace):
    return {"configType": "Inline", "inline": {"watchNamespace": namespace}}


def stored_writes(stack):
    """Writes that change something: no reviews and no dry runs."""
    return [line for line in stack.writes() if "/apis/authorization.k8s.io/" not in line and "dryRun" not in line]

"""Small bundles and archives for the tests of sources."""

import io
import json
import os
import tarfile

import pytest

from clubhaul_dev.programs import find_programs

CHART = {
    "Chart.yaml": "apiVersion: v2\nname: greeter\nversion: 1.2.0\n",
    "values.yaml": "greeting: hello\n",
    "values.schema.json": json.dumps(
        {
            "$schema": "http://json-schema.org/draft-07/schema#",
            "required": ["greeting"],
            "properties": {"greeting": {"type": "string"}, "ports": {"items": {"type": "integer"}}},
        }
    ),
    "templates/map.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\n"
    "data:\n  value: {{ .Values.greeting | quote }}\n",
    "templates/test.yaml": "apiVersion: v1\nkind: Pod\nmetadata:\n  name: probe\n"
    "  annotations:\n    helm.sh/hook: test\n",
}


@pytest.fixture
def helm(monkeypatch):
    monkeypatch.setenv("PATH", f"{find_programs()['helm'].parent}{os.pathsep}{os.environ['PATH']}")


def config_map(name, value="1"):
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  value: '{value}'\n"


def as_bytes(data):
    return data.encode() if isinstance(data, str) else data


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(as_bytes(data))
    return folder


def read(folder):
    return {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*") if not path.is_dir()}


def tar_of(entries, compression="gz"):
    """Entries are a name and either the file's data, or a tar type and a link's target."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=f"w:{compression}") as tar:
        for name, data in entries.items() if isinstance(entries, dict) else entries:
            member = tarfile.TarInfo(name)
            if isinstance(data, tuple):
                member.type, member.linkname = data
                tar.addfile(member)
            else:
                member.size = len(as_bytes(data))
                tar.addfile(member, io.BytesIO(as_bytes(data)))
    return packed.getvalue()

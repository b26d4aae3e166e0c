"""Whom a refusal, an error or a pod's status blames. No message decides it."""

import nats.errors
import pytest

from clubhaul.bus import HistoryFullError
from clubhaul.bus.store import MissingContentError
from clubhaul.errors import ConfigError, InputError, UnreachableError
from clubhaul.kube import KubeError, UnknownKindError
from clubhaul.render import Options
from clubhaul.sources import helm
from clubhaul_applier.apply.drift import Conflict
from clubhaul_applier.apply.pods import pod_fault
from clubhaul_applier.failures import fault_of

FIELD = {"causes": [{"reason": "FieldValueInvalid", "field": "metadata.name"}]}


@pytest.mark.parametrize(
    ("error", "blame"),
    [
        *((KubeError(status, "is invalid"), "Cluster") for status in (401, 408, 409, 410, 429, 500, 502, 503, 504)),
        (KubeError(403, "anything"), "Permission"),
        (KubeError(404, "no namespace"), "Configuration"),
        (UnknownKindError(404, "not served"), "Configuration"),
        (KubeError(400, "a webhook denied it"), "Configuration"),
        (KubeError(422, "a policy denied it", "Invalid", {"causes": [{"message": "no"}]}), "Configuration"),
        (KubeError(422, "timed out", "Invalid", FIELD), "Bundle"),
        (KubeError(400, "cannot be decoded", "BadRequest"), "Bundle"),
        (KubeError(413, "too large"), "Bundle"),
        (KubeError(500, "failed to convert new object: unable to convert unstructured object to apps/v1"), "Bundle"),
        (KubeError(500, "failed to convert new object: conversion webhook for a/v1 failed"), "Cluster"),
        (KubeError(500, "failed to create typed patch object (a/b)"), "Bundle"),
        (InputError("no CSV"), "Bundle"),
        (ConfigError("unknown key"), "Configuration"),
        (UnreachableError("down"), "Cluster"),
        (HistoryFullError("full"), "Cluster"),
        (MissingContentError("wiped"), "Cluster"),
        (nats.errors.NoRespondersError(), "Cluster"),
        (TimeoutError(), "Cluster"),
        (OSError("No space left on device"), "Cluster"),
    ],
)
def test_blame_of_an_error(error, blame):
    assert fault_of(error).blame() == blame


@pytest.mark.parametrize("script", ["exec sleep 5", "kill -9 $$"])
def test_a_helm_that_does_not_finish_says_nothing_of_the_chart(script, tmp_path, monkeypatch):
    (program := tmp_path / "helm").write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    monkeypatch.setattr(helm.shutil, "which", lambda name: str(program))
    monkeypatch.setattr(helm, "_SECONDS", 0.5)
    with pytest.raises(InputError) as raised:
        helm.template({"Chart.yaml": b"name: a"}, Options("a"))
    assert fault_of(raised.value).blame() == "Cluster"


def container(**state):
    return {"containerStatuses": [{"name": "main", "image": "a", "state": state}]}


KILLED = container(terminated={"exitCode": 137, "reason": "Error"})


@pytest.mark.parametrize(
    ("status", "blame"),
    [
        (container(waiting={"reason": "CrashLoopBackOff"}), "Bundle"),
        (container(waiting={"reason": "InvalidImageName"}), "Bundle"),
        (KILLED, "Bundle"),
        (container(waiting={"reason": "CreateContainerConfigError"}), "Configuration"),
        (container(waiting={"reason": "ErrImagePull", "message": "503 Service Unavailable"}), "Cluster"),
        (container(waiting={"reason": "ImagePullBackOff"}), "Cluster"),
        (container(terminated={"exitCode": 137, "reason": "ContainerStatusUnknown"}), "Cluster"),
        (container(running={}), "Cluster"),
        (KILLED | {"phase": "Failed", "reason": "Evicted"}, "Cluster"),
        (KILLED | {"conditions": [{"type": "DisruptionTarget", "status": "True"}]}, "Cluster"),
        ({"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}, "Cluster"),
    ],
)
def test_blame_of_a_pod(status, blame):
    assert pod_fault([{"metadata": {"name": "p"}, "status": status}]).blame() == blame


def test_a_conflict_begins_with_five_corrections_in_a_minute_and_pauses_ever_longer():
    conflict, pauses = Conflict(), []
    for now in (0, 100, 200, 300, 400, 401, 402, 403, 404, 434, 494, 614, 854, 1334, 1934, 5000):
        assert not conflict.holds_back(now)
        conflict.corrected("them", ["a"], now)
        pauses.append(conflict.pause)
    assert pauses == [0] * 8 + [30, 60, 120, 240, 480, 600, 600, 0]

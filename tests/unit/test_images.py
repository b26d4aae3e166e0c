"""Which images objects have, which of them a question is about, and what the history says of a time."""

from datetime import UTC, datetime

import pytest

from clubhaul.audit.history import Envelope
from clubhaul.cluster.images import Starts, Survey, Use, narrowed
from clubhaul.render.images import images_named, images_run

A, B = f"sha256:{'a' * 64}", f"sha256:{'b' * 64}"


def test_images_are_found_in_containers_variables_and_arguments():
    container = {
        "image": "manager:1",
        "args": ["--agent-image=r.example/agent:1", "--job-image", "r.example/job:1", "--from=r.example/no:1"],
        "env": [
            {"name": "RELATED_IMAGE_DB", "value": "postgres"},
            {"name": "KAFKA_IMAGES", "value": f"3.8=r.example:5000/kafka:3.8\n3.9=r.example/kafka@{A}\n"},
            {"name": "IMAGE_PULL_POLICY", "value": "Always"},
            {"name": "IMAGE_REGISTRY", "value": "r.example/team"},
            {"name": "RELATED_IMAGE_LATER", "valueFrom": {}},
        ],
    }
    pod = {"containers": [container, "odd"], "initContainers": [{"image": "init:1", "args": 1, "env": {}}]}
    objects = [{"kind": "CronJob", "spec": {"job": {"spec": pod}}}, {"kind": "CustomResourceDefinition", "spec": pod}]
    assert images_run(objects) == ["init:1", "manager:1"]
    assert not images_run(objects[1:])
    assert images_named(objects) == [
        "postgres",
        "r.example/agent:1",
        "r.example/job:1",
        "r.example/kafka@" + A,
        "r.example:5000/kafka:3.8",
    ]


@pytest.mark.parametrize(
    ("question", "found"),
    [
        ("", "abc"),
        ("nginx", "a"),
        ("docker.io/library/nginx:1.25", "a"),
        ("docker://docker.io/nginx", "a"),
        ("nginx:2", ""),
        ("nginx:1.2", ""),
        (":1.25", "a"),
        (":1", "c"),
        ("ginx:1.25", ""),
        ("r.example/op:1", "c"),
        ("r.example/", "bc"),
        (A, "b"),
        (f"mirror.example/other@{A}", "b"),
        ("b" * 12, "c"),
        ("sha256:c", ""),
    ],
)
def test_a_question_finds_an_image_however_it_is_spelt(question, found):
    uses = [Use("a", "1", "run", "nginx:1.25"), Use("b", "1", "named", f"r.example/db@{A}")]
    answer = narrowed(Survey([*uses, Use("c", "1", "run", "r.example/op:1", (B,))]), question)
    assert "".join(use.extension for use in answer.images) == found
    assert bool(answer.warnings) == ("sha256" in question or question == "b" * 12)


def after(*steps):
    starts = Starts()
    for topic, revision, *old in steps:
        data = {"uid": "u", "revision": revision, "version": f"{revision}.0.0"}
        data |= {"images": {"run": [f"op:{revision}"]}} if topic == "pivot.started" and not old else {}
        data |= {"previousVersion": f"{revision - 1}.0.0"} if revision > 1 else {}
        starts.add(Envelope("id", f"dev.clubhaul.{topic}.v1", "op", datetime.now(UTC), data))
    survey = starts.survey()
    return [use.image for use in survey.images], list(survey.unknown)


def test_images_count_from_a_pivots_start_until_another_completes():
    first = [("pivot.started", 1), ("pivot.completed", 1)]
    displaced = [*first, ("pivot.started", 2), ("pivot.failed", 2), ("pivot.started", 3)]
    assert after(*first, ("pivot.proposed", 2)) == (["op:1"], [])
    assert after(*displaced) == (["op:1", "op:2", "op:3"], [])
    assert after(*displaced, ("pivot.completed", 3)) == (["op:3"], [])
    assert after(*first, ("extension.removed", 1)) == ([], [])


def test_what_the_history_does_not_record_is_unknown_and_not_absent():
    assert after(("pivot.started", 1, "of 0.1.0"), ("pivot.completed", 1)) == ([], ["op"])
    assert after(("pivot.started", 2)) == (["op:2"], ["op"])
    assert after(("pivot.started", 2), ("pivot.completed", 2)) == (["op:2"], [])

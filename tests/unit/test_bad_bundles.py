"""One bad bundle or catalog costs little, hurts only itself, and cannot write on the terminal."""

import pytest
from msgspec.structs import replace

from clubhaul import render_bundle
from clubhaul.api import ClusterExtension
from clubhaul.catalog import constraints
from clubhaul.catalog.blobs import scan_blobs
from clubhaul.catalog.constraints import Need
from clubhaul.catalog.cost import price, shapes_of
from clubhaul.doctor.cluster import undecided_for
from clubhaul.errors import InputError
from clubhaul.resolve import Facts, Want, budget, decide, resolve
from clubhaul.resolve.decide import offline, split
from clubhaul_catalog_watcher.ingest import load as loading
from tests.support.curation import api, chain, index, needs, package, save
from tests.support.in_process import clubhaul
from tests.support.sources import write

TWENTY = str(list(range(20)))
NESTED = f"{TWENTY}.exists(a, {TWENTY}.exists(b, {TWENTY}.exists(c, a == 99)))"
CERTIFIED = "properties.exists(p, p.type == 'olm.gvk' && p.value.kind == 'Good')"


def rule(text):
    return {"type": "olm.constraint", "value": {"cel": {"rule": text}}}


def crowd(count):
    return [blob for n in range(count) for blob in package(f"p{n}", stable=chain(f"p{n}", "1.0.0"))]


def one(name, *properties):
    return package(name, {"1.0.0": properties}, stable=chain(name, "1.0.0"))


@pytest.fixture
def evaluated(monkeypatch):
    """The rule of each evaluation."""
    rules, compile_rule = [], constraints.compile_rule

    def counting(text):
        passes = compile_rule(text)
        return lambda properties: rules.append(text) or passes(properties)

    monkeypatch.setattr(constraints, "compile_rule", counting)
    return rules


def test_a_costly_rule_is_never_run_and_holds_back_only_its_bundle(evaluated):
    blobs = crowd(300) + one("good", api("Good")) + one("fine", rule(CERTIFIED)) + one("bad", rule(NESTED))
    blobs += one("above", needs("bad")) + package(
        "newer", {"2.0.0": [rule(NESTED)]}, s=chain("newer", "1.0.0", "2.0.0")
    )
    wants = [Want(name) for name in ("bad", "above", "fine", "newer", "p0")]
    request, snapshots = offline([index(blobs)], wants, {}, Facts())
    decision = decide(request, snapshots)
    assert decision.versions == dict.fromkeys(("fine", "good", "newer", "p0"), "1.0.0")
    assert "over the limit of 2,000,000 steps" in decision.choice("bad").reason
    assert set(evaluated) == {CERTIFIED}
    parts = [choice for part in split(request, snapshots) for choice in decide(part.request, snapshots).choices]
    assert sorted(parts, key=lambda choice: choice.name) == list(decision.choices)


def test_rules_that_are_cheap_alone_share_one_budget_across_dependencies(evaluated, monkeypatch):
    monkeypatch.setattr(budget, "MAX_STEPS", 20_000)
    links = (one(f"link{n}", rule(f"size(properties) == {n + 9}"), needs(f"link{n + 1}")) for n in range(100))
    decision = resolve([index(crowd(100) + [blob for link in links for blob in link])], [Want("link0"), Want("p0")])
    assert decision.versions == {"p0": "1.0.0"}
    assert 0 < len(evaluated) < 1000


def test_a_decision_of_the_first_rules_has_no_budget(monkeypatch):
    monkeypatch.setattr(budget, "MAX_STEPS", 10)
    request, snapshots = offline(
        [index(one("good", api("Good")) + one("fine", rule(CERTIFIED)))], [Want("fine")], {}, Facts()
    )
    assert not decide(request, snapshots).ok
    assert decide(replace(request, rules=1), snapshots).ok


@pytest.mark.parametrize(
    "text",
    [
        NESTED.replace(".exists(", ". exists // )))\n("),
        NESTED.replace("(a, ", "(a, ')))' != r'\\d)' && "),
        NESTED.replace("(b, ", "(b, ''' ' ))) ''' != \"\\\")\" && "),
        NESTED.replace(TWENTY, "([1, 2, 3, 4, 5] + [1, 2, 3, 4, 5] + [1, 2, 3, 4, 5] + [1, 2, 3, 4, 5])"),
    ],
)
def test_no_spelling_hides_a_loop(text):
    shapes = shapes_of(index(one("a")).packages["a"].bundles.values())
    constraints.compile_rule(text)
    assert price(Need("cel", text), shapes) > 8000 > 200 > price(Need("cel", " && ".join([CERTIFIED] * 4)), shapes)


def aliased(number, copies, anchored):
    head = f"apiVersion: v1\nkind: ConfigMap\nschema: x\nmetadata: {{name: m{number}}}\n"
    return f"{head}a: &a {anchored}\nb: [{', '.join(['*a'] * copies)}]\n"


@pytest.mark.parametrize(
    "files",
    [
        {"manifests/a.yaml": "---\n".join(aliased(n, 3000, "x" * 20_000) for n in range(100))},
        {f"manifests/{n}.yaml": aliased(n, 500, "x" * 20_000) for n in range(3)},
        {f"manifests/{n}.yaml": aliased(n, 300, "[" + "[]," * 200 + "]") for n in range(3)},
    ],
    ids=["documents", "text in files", "values in files"],
)
def test_aliases_are_limited_for_a_whole_bundle_or_catalog(files, tmp_path):
    with pytest.raises(InputError, match="aliases are over the limit"):
        render_bundle(write(tmp_path, files), "default")
    write(tmp_path, {"z/z.yaml": aliased(9, 2, "modest")})
    problems = []
    assert list(scan_blobs(tmp_path, problems.append))[-1].source == "z/z.yaml"
    assert "aliases are over the limit" in problems[0]


def test_values_are_limited_for_a_whole_bundle(tmp_path):
    head = '{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "m%d"}, "a": [%s0]}'
    with pytest.raises(InputError, match=r"2\.json, line 1: here the manifests together pass the limit"):
        render_bundle(write(tmp_path, {f"manifests/{n}.json": head % (n, "0," * 700_000) for n in range(3)}), "default")


def everything():
    notices = [{"reference": {"schema": "olm.package"}, "message": "old"}]
    notices += [{"reference": {"schema": "olm.channel", "name": "stable"}, "message": "older"}]
    notices += [{"reference": {"schema": "olm.bundle", "name": "app.v1.1.0"}, "message": "oldest"}]
    constraint = {"type": "olm.constraint", "value": {"failureMessage": "why", "package": {"packageName": "absent"}}}
    properties = {
        "1.1.0": [api("Kind")],
        "1.2.0": [constraint],
    }
    blobs = package("app", properties, stable=chain("app", "1.0.0", "1.1.0", "1.2.0"))
    return [*blobs, {"schema": "olm.deprecations", "package": "app", "entries": notices}]


def with_text(value, old, new):
    if isinstance(value, dict):
        return {key: with_text(member, old, new) for key, member in value.items()}
    return [with_text(item, old, new) for item in value] if isinstance(value, list) else new if value == old else value


@pytest.mark.parametrize(
    "text",
    ["stable", "old", "older", "oldest", "why", "absent", "Kind", "app.v1.1.0", "registry.example/app:1.2.0"],
)
def test_no_text_of_a_catalog_begins_a_line(text, tmp_path):
    sound = save(tmp_path / "sound.json", everything())
    forged = save(tmp_path / "forged.json", with_text(everything(), text, f"{text}\nFORGED\r\nFORGED\u2028FORGED"))
    commands = [
        *(("catalog", command, "app", "--catalog", forged) for command in ("show", "graph", "search")),
        *(("catalog", "graph", "app", "--catalog", forged, "-o", form) for form in ("dot", "mermaid")),
        *(("plan", want, "--catalog", forged) for want in ("app", "app@1.2.0", "app/other")),
        ("catalog", "show", "app@1.1.0", "--catalog", forged),
        ("catalog", "list", "--catalog", forged),
        ("catalog", "validate", forged),
        ("catalog", "diff", sound, forged),
        ("catalog", "curate", forged, "--heads-only"),
    ]
    seen = ""
    for command in commands:
        done = clubhaul(*command, expect=None)
        seen += done.stdout
        assert not [line for line in done.stdout.splitlines() if line.lstrip().startswith("FORGED")], command
        assert not [line for line in done.stderr.splitlines() if line.startswith("FORGED")], command
    assert "FORGED" in seen


@pytest.mark.parametrize("field", ["image", "relatedImages"])
def test_a_login_in_an_image_is_not_printed(field, tmp_path):
    image, blobs = "me:s3cret/x@127.0.0.1:1/app:1", one("app")
    blobs[-1][field] = image if field == "image" else [{"image": image}]
    catalog = save(tmp_path / "catalog.json", blobs)
    template = save(tmp_path / "template.json", [{"schema": "olm.semver", "stable": {"bundles": [{"image": image}]}}])
    commands = [
        *(("validate", source) for source in (catalog, image)),
        *(("render", source) for source in (catalog, template, image)),
        ("mirror", catalog, f"oci:{tmp_path / 'out'}"),
        ("mirror", catalog, image),
    ]
    for command in commands:
        done = clubhaul("catalog", *command, expect=None)
        assert "s3cret" not in done.stdout + done.stderr, command
        assert "***@127.0.0.1:1" in done.stdout + done.stderr, command
    assert "s3cret" not in clubhaul("catalog", "show", "app", "--catalog", catalog).stdout


def test_a_catalogs_size_counts_the_packages_that_were_indexed_before(tmp_path, monkeypatch):
    (tmp_path / "first").mkdir()
    (tmp_path / "second").mkdir()
    first = loading.load(save(tmp_path / "c.json", crowd(3)), tmp_path / "first")
    monkeypatch.setattr(loading, "MAX_INDEX_VALUES", sum(first.values.values()))
    with pytest.raises(InputError, match="pass the limit"):
        loading.load(save(tmp_path / "c.json", crowd(4)), tmp_path / "second", first.valid, first.values)


@pytest.mark.parametrize(("answered", "waits"), [(1, True), (2, False)])
def test_doctor_notices_a_resolver_that_decides_nothing(answered, waits):
    long_ago = "2020-01-01T00:00:00Z"
    resolved = {"type": "Resolved", "status": "True", "reason": "Succeeded", "message": ""}
    extension = {
        "metadata": {"name": "a", "generation": 2, "managedFields": [{"time": long_ago}]},
        "spec": {"namespace": "a", "source": {"sourceType": "Catalog", "catalog": {"packageName": "a"}}},
        "status": {"conditions": [resolved | {"observedGeneration": answered, "lastTransitionTime": long_ago}]},
    }
    assert (undecided_for(ClusterExtension.model_validate(extension)) > 60) is waits

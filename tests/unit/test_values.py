"""--set and --values mean what they mean to Helm, which is asked."""

import json
import random
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clubhaul.errors import ConfigError
from clubhaul.install.manifests import as_extension
from clubhaul.install.spec import SpecRequest, apply_merge_patch
from clubhaul.install.values import with_set
from clubhaul.resolve import Want
from clubhaul_cli.bundles import read_config
from clubhaul_dev.programs import find_programs
from tests.support.programs import run
from tests.support.sources import write

NAMES = ["a", "a.b", r"a\.b.c", "a[0]", "a[2].b", "a[1][1]", r"a\=b", r"a\,b", "é-🙂"]
VALUES = ["", "1", "0", "007", "-3", "+4", "1.5", "1e3", "TRUE", "no", "null", "a=b", r"a\,b", " x ", r"a\\b", "[1]"]
VALUES += ["9223372036854775807", "9223372036854775808", "{a,1,true}", "{}", r"{a\,b,c}", "a}", "٣"]


def test_settings_and_files_give_the_values_that_helm_gives(tmp_path):
    pairs = [(name, value) for name in NAMES for value in VALUES]
    random.Random(1).shuffle(pairs)
    settings = [f"k{number}.{name}={value}" for number, (name, value) in enumerate(pairs)]
    arguments = [",".join(settings[start : start + 3]) for start in range(0, len(settings), 3)]
    arguments += ["both.list[1]=set", "both.c=set", "both.c=last,"]
    files = {
        "Chart.yaml": "{apiVersion: v2, name: echo, version: 1.0.0}",
        "templates/echo.yaml": "# {{ toJson .Values }}",
        "first.yaml": "both: {a: 1, b: {x: 1}, c: 1, list: [1, 2, 3]}",
        "second.yaml": "\ufeffboth: {a: on, b: {z: 2}, list: [4, 5]}\r\n",
    }
    paths = [write(tmp_path, files) / "first.yaml", tmp_path / "second.yaml"]
    flags = [*(f"--values={path}" for path in paths), *(f"--set={argument}" for argument in arguments)]
    printed = run(find_programs()["helm"], "template", tmp_path, *flags).stdout
    assert with_set(read_config(paths), arguments) == json.loads(printed.partition("echo.yaml\n# ")[2])


@given(st.text(alphabet="ab.,=[]{}\\01", max_size=12))
def test_any_setting_is_read_or_refused(argument):
    given = {"a": {"b": [1]}}
    with suppress(ConfigError):
        assert isinstance(with_set(given, [argument]), dict)
    assert given == {"a": {"b": [1]}}


@pytest.mark.parametrize("argument", ["hunter2", "a=1,hunter2", "a={hunter2", "a[99999]=hunter2", "a..b=hunter2"])
def test_a_refusal_quotes_no_value(argument):
    with pytest.raises(ConfigError) as caught:
        with_set({}, [argument])
    assert "hunter2" not in str(caught.value)


def test_an_upgrade_keeps_the_values_that_it_does_not_name_and_stores_a_null():
    manifest = SpecRequest("lantern", Want("lantern"), config={"a": 1, "b": {"c": 2}}).manifest()
    sources = manifest["spec"]["config"]["valuesFrom"] = [{"secret": {"name": "more"}}]

    def after(**asked):
        edit = SpecRequest("lantern", Want("lantern"), **asked).edit_of(as_extension(manifest))
        return apply_merge_patch(manifest, {"spec": edit})["spec"]["config"]

    assert after(settings=["b.c=null"])["inline"] == {"a": 1, "b": {"c": None}}
    assert after(config={"d": 1}, settings=["e=2"])["inline"] == {"d": 1, "e": 2}
    assert after(config={}) == {"configType": "Inline", "valuesFrom": sources}

import sys

from clubhaul_dev.contracts import contracts
from tests.support.data import ROOT
from tests.support.programs import run


def test_contracts_match_the_models():
    generated = contracts()
    folder = ROOT / "contracts"
    stale = [n for n, text in generated.items() if not (folder / n).exists() or (folder / n).read_text() != text]
    assert not stale, "run `make generate`"
    for kind in ("crds", "events"):
        assert {f"{kind}/{path.name}" for path in (folder / kind).iterdir()} <= set(generated)


def test_importing_the_library_loads_no_adapter():
    loaded = run(sys.executable, "-c", "import sys, clubhaul; print(*sys.modules)").stdout.split()
    adapters = {"aiohttp", "faststream", "kubernetes", "nats"}
    adapters |= {f"clubhaul.{name}" for name in ("bus", "kube", "runtime", "sources")}
    assert not adapters & set(loaded)

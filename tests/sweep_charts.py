"""Take real charts through their life under Clubhaul, and compare each step with Helm's on another local stack.

    CHARTS=DIR python -m tests.sweep_charts [--only own|adopted] [CHART]...

A chart is installed, upgraded, rolled back and uninstalled. It is also installed by Helm, taken over, upgraded, and
given back. After each step the objects must be Helm's, and so must the hooks and their order. Helm's results are kept
in .cache/sweep-charts. Containers do not run here, so a hook's Job succeeds, and a pod's Secret is supplied.
"""

import argparse
import hashlib
import json
import re
import signal
import sys
import time
from contextlib import contextmanager
from itertools import groupby

from clubhaul.api import ClusterExtension
from clubhaul.differences import changes
from clubhaul.documents import at
from clubhaul.kube import Ref
from clubhaul.render.chart import with_helms_marks
from clubhaul.render.manifests import asks_to_be_kept
from tests.support.chart_repository import chart_repository
from tests.support.data import ROOT
from tests.support.real_charts import ABSENT, FOLDER, Chart, Trail, chart_stack, documents, helm
from tests.support.waiting import eventually

CACHE = ROOT / ".cache/sweep-charts"
SECONDS = 120
CRD = "CustomResourceDefinition"
# What the cluster chooses, and what says who manages an object.
NOT_COMPARED = re.compile(
    r"^status|^metadata\.(uid|resourceVersion|creationTimestamp|generation|managedFields)|clusterIP|odePort$"
    r"|controller-uid|deployment\.kubernetes\.io/revision|daemonset\.template\.generation"
    r"|clubhaul\.dev/|olm\.operatorframework\.io/owner-"
)


class StepFailedError(Exception):
    pass


def by_helm(stack, chart, verb, age=None):
    """What went wrong, or nothing."""
    source = [chart.archive(age, stack), "--values", chart.values] if age else []
    waiting = ("--namespace", chart.name, "--wait", f"--timeout={SECONDS}s")
    done = helm(stack, *verb.split(), chart.name, *source, *waiting, expect=None)
    return done.stderr.strip()[-600:] if done.returncode else ""


def observed(trail, hooks):
    """The hooks in their order, with one entry for each run of writes to other objects between them."""
    writes = [(f"{ref.kind} {ref.name}", made) for ref, made in trail.writes() if ref.kind != CRD]
    order = [name if name in hooks else "(objects)" for name, made in writes if made or name not in hooks]
    return {"hooks": [name for name, _ in groupby(order)], "objects": trail.objects()}


def study(stack, chart):
    """The chart's hooks, the CRDs that Helm never upgrades, and the fields that it makes up anew each time."""
    hooks, crds, random = set(), set(), {}
    for age in ("old", "new"):
        archive = chart.archive(age, stack)
        arguments = ("template", chart.name, archive, "-n", chart.name, "-f", chart.values, "--kube-version=1.34.0")
        for first, second in zip(*(documents(helm(stack, *arguments).stdout) for _ in range(2)), strict=True):
            name = f"{first['kind']} {first['metadata']['name']}"
            hooks |= {name} if at(first, "metadata", "annotations", "helm.sh/hook") else set()
            fields = [change.field.replace("stringData", "data") for change in changes(first, second)]
            random[name] = random.get(name, []) + fields
        shown = helm(stack, "show", "crds", archive).stdout
        crds |= {f"{CRD} {name}" for name in re.findall(r"^  name: \"?([\w.-]+)", shown, re.MULTILINE)}
    return {"hooks": sorted(hooks), "crds": sorted(crds), "random": {k: v for k, v in random.items() if v}}


def ask_helm(stack, chart):
    oracle, trail = study(stack, chart), Trail(stack)
    stack.apply(Ref("v1", "Namespace", chart.name).stub())
    for verb, age in (("install", "old"), ("upgrade", "new"), ("rollback", None), ("uninstall", None)):
        error = "It was not installed." if at(oracle, "install", "error") else by_helm(stack, chart, verb, age)
        oracle[verb] = {"error": error} | observed(trail, oracle["hooks"])
    trail.wipe(chart.name)
    return oracle


def oracles(charts):
    def file_of(chart):
        content = [
            (path.name, path.read_bytes()) for path in sorted((FOLDER / chart.name).rglob("*.*")) if path.is_file()
        ]
        return CACHE / f"{chart.name}-{hashlib.sha256(repr(content).encode()).hexdigest()[:12]}.json"

    CACHE.mkdir(parents=True, exist_ok=True)
    if missing := [chart for chart in charts if not file_of(chart).exists()]:
        with chart_stack() as stack:
            for chart in missing:
                file_of(chart).write_text(json.dumps(oracle := ask_helm(stack, chart)))
                errors = [f"{step}: {error}" for step in oracle if (error := at(oracle, step, "error"))]
                print(f"Asked Helm about {chart.name}.", *errors, sep="\n  ", file=sys.stderr, flush=True)
    return {chart.name: file_of(chart) for chart in charts}


def differences(step, ours, oracle):
    """Those that no rule of Clubhaul's explains."""
    theirs = oracle[step]
    if ours["hooks"] != theirs["hooks"] and {*ours["hooks"], *theirs["hooks"]} != {"(objects)"}:
        yield f"hooks {ours['hooks']}, and Helm's {theirs['hooks']}"
    for title in sorted(ours["objects"].keys() | theirs["objects"].keys()):
        mine, helms = ours["objects"].get(title), theirs["objects"].get(title)
        name = f"{(mine or helms)['kind']} {(mine or helms)['metadata']['name']}"
        if name.startswith(CRD) and step != "install" and (mine or step == "uninstall"):
            # Clubhaul upgrades crds/, keeps CRDs in a rollback, and in the end deletes those that have no objects.
            lost = not mine and asks_to_be_kept(helms)
            if not lost and (step != "upgrade" or name in oracle["crds"] or not helms):
                continue
        if step == "uninstall" and not mine and name in oracle["hooks"] and not asks_to_be_kept(helms):
            # Helm forgets its hooks, and Clubhaul removes them.
            continue
        if not (mine and helms):
            yield f"{title} is {'extra' if mine else 'missing'}"
        elif fields := [f for f in changed(helms, mine) if f not in oracle["random"].get(name, ())]:
            yield f"{title} differs in {', '.join(fields[:5])}"


def changed(before, after):
    def comparable(obj):
        # These are filled in from other roles.
        rules = {"rules": None} if "aggregationRule" in obj else {}
        obj = with_helms_marks(obj, "", "") if obj["kind"] == CRD else obj
        return obj | rules | {"metadata": {"labels": {}, "annotations": {}} | obj["metadata"]}

    found = changes(comparable(before), comparable(after))
    return [change.field for change in found if not NOT_COMPARED.search(change.field)]


class Course:
    def __init__(self, stack, chart, oracle):
        self.stack, self.chart, self.name, self.oracle = stack, chart, chart.name, oracle
        self.trail, self.faults, self.notes = Trail(stack), [], []

    def run(self, course):
        self.stack.apply(Ref("v1", "Namespace", self.name).stub())
        try:
            course(self)
        except StepFailedError as error:
            self.faults.append(str(error))
        self.trail.wipe(self.name)

    def own(self):
        chart = self.chart
        wanted = (chart.package, "--name", self.name, "-n", self.name, "--values", chart.values)
        self.step("install", "install", *wanted, "--version", chart.version("old"))
        # A rollout that is not stuck finishes before the next begins.
        if not self.has_api_service:
            self.step("upgrade", "upgrade", self.name, "--version", chart.version("new"))
            self.clubhaul("rollback", "rollback", self.name)
            try:
                self.stack.wait_ready(self.name, chart.version("old"), SECONDS)
            except AssertionError:
                raise StepFailedError(f"rollback: {self.stack.clubhaul('status', expect=None).stdout}") from None
            self.compare("rollback")
        self.step("uninstall", "uninstall", self.name, "--yes")

    def adopted(self):
        stack, chart, name = self.stack, self.chart, self.name
        if error := by_helm(stack, chart, "install", "old"):
            self.notes.append(f"Helm does not install it: {error}")
            return
        with self.undisturbed("takeover", hooks=False):
            self.clubhaul("takeover", "adopt", "--helm", f"{name}/{name}", "--apply", f"--timeout={SECONDS}")
        if (age := "old" if self.has_api_service else "new") == "new":
            self.step("upgrade", "upgrade", name, "--version", chart.version(age))
        with self.undisturbed("the way back", hooks=True):
            stack.kubectl("delete", "clusterextension", name, "--cascade=orphan")
            if error := by_helm(stack, chart, "upgrade --install", age):
                raise StepFailedError(f"the way back: {error}")
        if age == "new" and not self.helm_fails and (error := by_helm(stack, chart, "upgrade", "old")):
            raise StepFailedError(f"Helm's next change: {error}")

    @contextmanager
    def undisturbed(self, step, *, hooks):
        """With `hooks` it is Helm that acts, and it runs them and makes up its random values again."""
        before, pods = observed(self.trail, ())["objects"], self.pods()
        yield
        after, random = observed(self.trail, self.oracle["hooks"]), self.oracle["random"] if hooks else {}
        if not hooks and (ran := set(after["hooks"]) - {"(objects)"}):
            self.faults.append(f"{step}: it ran {sorted(ran)}")
        for title, obj in before.items():
            name, now = f"{obj['kind']} {obj['metadata']['name']}", after["objects"].get(title)
            if hooks and name in self.oracle["hooks"]:
                continue
            if not now or now["metadata"]["uid"] != obj["metadata"]["uid"]:
                self.faults.append(f"{step}: {title} was deleted")
            elif fields := [field for field in changed(obj, now) if field not in random.get(name, ())]:
                self.faults.append(f"{step}: {title} changed in {', '.join(fields[:5])}")
        if self.pods() != pods and not any("spec.template" in field for found in random.values() for field in found):
            self.faults.append(f"{step}: pods were restarted")

    def pods(self):
        def read():
            pods = self.stack.run(self.stack.kube.items(Ref("v1", "Pod", namespace=self.name)))
            return [pod["metadata"] for pod in pods if pod["spec"]["restartPolicy"] == "Always"]

        eventually(lambda: not any("deletionTimestamp" in pod for pod in read()))
        return {pod["uid"] for pod in read()}

    def step(self, step, *arguments):
        self.clubhaul(step, *arguments, f"--timeout={20 if self.has_api_service and step != 'uninstall' else SECONDS}")
        self.compare(step)

    @property
    def helm_fails(self):
        """Then a rollback is compared with what Helm installed."""
        return any(self.oracle[step]["error"] for step in ("upgrade", "rollback"))

    @property
    def has_api_service(self):
        return any(title.startswith("APIService ") for title in self.oracle["install"]["objects"])

    def clubhaul(self, step, *arguments):
        arguments = (*arguments, "--timeout=30") if step == "takeover" and self.has_api_service else arguments
        if not (done := self.stack.clubhaul(*arguments, expect=None)).returncode:
            return
        said, extension = done.stderr.strip()[-900:], self.stack.read(ClusterExtension, self.name)
        ready = extension and extension.status.condition("Ready")
        if ready and re.fullmatch(r"[^;]*?APIService \S+: it is not available[^;]*", ready.message):
            self.notes.append(f"{step}: its APIService needs a real container, so no upgrade follows")
        elif at(self.oracle, step, "error"):
            self.notes.append(f"{step}: Helm fails too ({self.oracle[step]['error']}), and Clubhaul says: {said}")
        else:
            raise StepFailedError(f"{step}: {said}")

    def compare(self, step):
        ours = observed(self.trail, self.oracle["hooks"])
        oracle = self.oracle
        if step == "rollback" and self.helm_fails:
            # The later CRDs stay, and drop or default fields of the chart's own custom resources.
            kinds = {obj["spec"]["names"]["kind"] for obj in ours["objects"].values() if obj["kind"] == CRD}
            installed = oracle["install"]["objects"]
            shaped = {
                title: obj for title, obj in ours["objects"].items() if obj["kind"] in kinds and title in installed
            }
            oracle = oracle | {step: ours | {"error": "", "objects": installed | shaped}}
        if oracle[step]["error"]:
            self.notes.append(f"{step}: not compared, since Helm fails: {oracle[step]['error'].splitlines()[-1]}")
        else:
            self.faults += (f"{step}: {line}" for line in differences(step, ours, oracle))


def main():
    # So that the stack is stopped.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("charts", nargs="*", metavar="CHART", help="without any, all, and first those with hooks")
    parser.add_argument("--only", choices=["own", "adopted", "helm"], help="helm only fills the cache")
    options = parser.parse_args()
    if not (present := sorted(file.parent.name for file in FOLDER.glob("*/values.json"))):
        print(ABSENT)
        return 0
    if unknown := set(options.charts) - set(present):
        parser.error(f"no such chart: {', '.join(sorted(unknown))}")
    charts = list(map(Chart, options.charts)) or sorted(map(Chart, present), key=lambda chart: not chart.has_hooks)
    asked, faulty = oracles(charts), set()
    if options.only == "helm":
        return 0
    with chart_stack() as stack, chart_repository() as repository:
        for chart in charts:
            chart.offer(repository)
        repository.publish(stack, "charts")
        for chart in charts:
            for kind in [options.only] if options.only else ["own", "adopted"]:
                started, course = time.monotonic(), Course(stack, chart, json.loads(asked[chart.name].read_text()))
                course.run(getattr(Course, kind))
                title = f"{chart.name}, {kind} ({time.monotonic() - started:.0f} s): "
                print(title + ("FAULTS" if course.faults else "as Helm"), *course.faults, *course.notes, sep="\n  ")
                sys.stdout.flush()
                faulty |= {chart.name} if course.faults else set()
    print(f"\n{len(charts) - len(faulty)} of {len(charts)} charts have no fault.", *sorted(faulty))
    return int(bool(faulty))


if __name__ == "__main__":
    sys.exit(main())

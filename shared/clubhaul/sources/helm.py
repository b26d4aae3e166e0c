"""Run `helm template`, with no credentials, no plugins and none of this process's environment."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from clubhaul.content import Files, open_file
from clubhaul.errors import ClubhaulError, InputError, UnreachableError
from clubhaul.render.chart import NOTES_TEMPLATE, release_name
from clubhaul.render.options import Options
from clubhaul.sources.tree import split_path

_SECONDS = 60
_MAX_OUTPUT_BYTES = 64 * 2**20
# Helm has no flag for the revision. All templates share one .Release, and those with the deepest path run first.
_FIRST_TEMPLATE = f"templates/{'0/' * 64}revision.yaml"


class InterruptedHelmError(UnreachableError, InputError):
    """Helm did not finish, which a busy machine explains as well as the chart does."""


def template(files: Files, options: Options) -> bytes:
    if not (program := shutil.which("helm")):
        raise ClubhaulError(
            "A chart is rendered by the program helm, which is not on the PATH. Install Helm 3.16 or later."
        )
    with tempfile.TemporaryDirectory(prefix="clubhaul-") as scratch:
        for relative in files:
            path = Path(scratch, "chart", *split_path(relative))
            path.parent.mkdir(parents=True, exist_ok=True)
            with open_file(files, relative) as source, path.open("wb") as copy:
                shutil.copyfileobj(source, copy)
        Path(scratch, "values.json").write_bytes(json.dumps(dict(options.config), ensure_ascii=False).encode())
        (first := Path(scratch, "chart", _FIRST_TEMPLATE)).parent.mkdir(parents=True, exist_ok=True)
        first.write_text(f'{{{{ $_ := set .Release "Revision" {options.revision} }}}}')
        if "templates/NOTES.txt" in files:
            Path(scratch, "chart/templates/0-notes.yaml").write_text(NOTES_TEMPLATE)
        arguments = [
            *(program, "template", "--include-crds", "--skip-schema-validation", "--values=values.json"),
            f"--namespace={options.namespace}",
            *([f"--kube-version={options.kube_version}"] if options.kube_version else []),
            *(f"--api-versions={version}" for version in options.api_versions),
            *(["--is-upgrade"] if options.is_upgrade else []),
            *(_with_cluster(options.lookup_server, Path(scratch)) if options.lookup_server else []),
            *("--", release_name(files, options), "./chart"),
        ]
        output = Path(scratch, "output")
        try:
            with output.open("wb") as sink:
                done = subprocess.run(
                    arguments, cwd=scratch, env={"HOME": scratch}, stdout=sink, stderr=subprocess.PIPE, timeout=_SECONDS
                )
        except subprocess.TimeoutExpired:
            raise InterruptedHelmError(
                f"Helm took longer than {_SECONDS} seconds over the chart. If that repeats, simplify its templates."
            ) from None
        if done.returncode < 0:
            raise InterruptedHelmError(f"Helm was ended by signal {-done.returncode}. It may need more memory.")
        if done.returncode:
            said = done.stderr.decode(errors="replace").partition("Use --debug")[0].rpartition("Error: ")[2]
            raise InputError(
                f"Helm cannot render it: {' '.join(said.split())[:2000]}. Correct the chart or its values."
            )
        written = (
            sorted(filter(Path.is_file, Path(scratch, "objects").rglob("*"))) if options.lookup_server else [output]
        )
        if sum(path.stat().st_size for path in written) > _MAX_OUTPUT_BYTES:
            raise InputError(f"The chart renders to more than {_MAX_OUTPUT_BYTES // 2**20} MiB. Make it smaller.")
        return b"".join(path.read_bytes() for path in written)


def _with_cluster(server: str, scratch: Path) -> list[str]:
    """Helm 4 checks what it prints against the cluster, which lacks the chart's own CRDs. Files are not checked."""
    clusters = [{"name": "it", "cluster": {"server": server}}]
    contexts = [{"name": "it", "context": {"cluster": "it"}}]
    (scratch / "kubeconfig").write_text(
        json.dumps({"clusters": clusters, "contexts": contexts, "current-context": "it"})
    )
    return ["--dry-run=server", "--kubeconfig=kubeconfig", "--disable-openapi-validation", "--output-dir=objects/out"]

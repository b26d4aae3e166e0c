"""Say what a mirror run did, and how to make a cluster use the mirror."""

from collections import Counter
from pathlib import Path
import typer
from clubhaul.documents import dump_yaml
from clubhaul.errors import InputError
from clubhaul.sources.settings import SourceSettings
from clubhaul.mirror import names
from clubhaul.mirror.layout import PREFIX, Layout
from clubhaul.mirror.layout import faults_of
from clubhaul.mirror.run import Mirrored
from clubhaul_cli.output import Format, say, say_json
from clubhaul.mirror.names import _settings_files, _variable



def report(result: Mirrored, folder: Path | None, output: Format) -> None:
    if folder and result.catalog:
        for name, text in _settings_files(result.catalog, result.mirrors).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
    if output is Format.json:
        say_json(result)
        return
    counts = Counter(copy.outcome for copy in result.images)
    earlier = f"{counts['earlier']} in an earlier parcel, " * bool(counts["earlier"])
    say(f"Images: {counts['copied']} copied, {counts['present']} already there, {earlier}{counts['failed']} failed.")
    if attached := sum(copy.attached for copy in result.images):
        say(f"Signatures and other attachments: {attached}.")
    if result.catalog is None:
        say("The catalog was not published. Mend the failures and run this again: what was copied is skipped.")
    elif result.catalog.startswith(PREFIX):
        say(f"Take the folder across, then run: clubhaul catalog mirror {result.catalog} REGISTRY")
    else:
        say(f"\nGive Clubhaul's services this setting:\n\n{_variable(result.mirrors)}")
        say(f"Apply this catalog:\n\n{dump_yaml([names.cluster_catalog(result.catalog)])}")
        say(f"The nodes need the same mirrors: {f'see {folder}' if folder else '--settings FOLDER writes them'}.")




def verify(parcel: str, output: Format) -> None:
    layout = Layout(Path(parcel.removeprefix(PREFIX)))
    cargo = layout.cargo()
    try:
        faults = list(faults_of(layout))
    except InputError as error:
        faults = [str(error)]
    if output is Format.json:
        say_json({"ok": not faults, "problems": faults, "images": layout.refs, "earlier": sorted(cargo.earlier)})
    elif faults:
        say("\n".join([*faults, f"{parcel} is not sound. Copy it again."]))
    else:
        needs = f" It needs {len(cargo.earlier)} from earlier parcels in the mirror." * bool(cargo.earlier)
        say(f"{parcel} is sound, and holds {len(layout.refs)} images.{needs}")
    raise typer.Exit(1 if faults else 0)



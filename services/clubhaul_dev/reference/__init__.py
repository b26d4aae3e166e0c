"""The pages of `docs/reference`, generated from the code that they describe."""

from pathlib import Path

from clubhaul_dev.reference.commands import commands_page
from clubhaul_dev.reference.models import events_page, fields_page
from clubhaul_dev.reference.settings import settings_page
from clubhaul_dev.reference.values import values_page


def reference_pages(checkout: Path) -> dict[Path, str]:
    pages = {
        "commands": commands_page(),
        "events": events_page(),
        "fields": fields_page(),
        "settings": settings_page(),
        "values": values_page((checkout / "deploy/helm/values.yaml").read_text()),
    }
    note = "<!-- Written by `make generate`. -->\n\n"
    return {checkout / f"docs/reference/{name}.md": note + text for name, text in pages.items()}

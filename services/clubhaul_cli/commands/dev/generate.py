from pathlib import Path
from typing import Annotated

import typer


def command(checkout: Annotated[Path, typer.Argument(help="The root of the repository.")] = Path()) -> None:
    """Write the chart's generated files and the settings reference."""
    from clubhaul_cli.dev.chart import chart_files
    from clubhaul_cli.dev.settings_reference import settings_page

    chart = checkout / "deploy/helm"
    for name, text in chart_files(chart).items():
        (chart / name).parent.mkdir(exist_ok=True)
        (chart / name).write_text(text)
    (checkout / "docs/settings.md").write_text(settings_page())

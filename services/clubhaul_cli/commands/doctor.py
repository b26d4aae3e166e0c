import asyncio
import textwrap

import typer

from clubhaul_cli.output import Format, Output, say, say_json


def command(output: Output = Format.text) -> None:
    """Check an installation and say what to mend. Exits 1 when something is at fault."""
    from clubhaul_cli.doctor.examine import examine

    findings = asyncio.run(examine())
    healthy = all(finding.state != "fault" for finding in findings)
    if output == Format.json:
        say_json({"ok": healthy, "findings": findings})
    else:
        for finding in findings:
            text = "\n".join(filter(None, (finding.message, finding.mend)))
            say(f"{finding.state:8} {finding.check:16} {textwrap.indent(text, ' ' * 26).lstrip()}")
    raise typer.Exit(0 if healthy else 1)

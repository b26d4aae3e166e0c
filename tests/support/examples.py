"""The console blocks of the docs: commands, each followed by pieces of what it prints."""

import re

BLOCK = re.compile(r"(<!-- test -->\n+)?^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def steps_in(block):
    for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
        command, *expected = re.split(r"(?<!\\)\n", step.rstrip())
        while re.search("<<'?EOF", command) and not command.endswith("\nEOF"):
            command += f"\n{expected.pop(0)}"
        yield command, expected


def check_step(command, expected, done):
    """A command may fail if the page shows what it says. `...` stands for anything."""
    assert done.returncode == 0 or (done.returncode in (1, 2) and expected), f"$ {command}\n{done.stdout}"
    shown = " ".join(done.stdout.split())
    for piece in (piece for line in expected for piece in line.split("...")):
        assert " ".join(piece.split()) in shown, f"$ {command}\n{done.stdout}"

"""Each guide is replayed from top to bottom in a shell, and must print what it shows.

A code block that follows a line ending in "`name`:" is written to that file. In expected output,
`...` stands for any text, and lines that begin with `note:`, `warning:` or `error:` are looked for
in standard error. A command must exit with 0, unless the next one is `echo $?`.
"""

import doctest
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT, SAMPLES

BLOCK = re.compile(r"(?s)(?:`([\w./-]+\.\w+)`:\n\n)?```(\w+)\n(.*?)```")
COMMAND = re.compile(r"(?m)^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)")
MESSAGE = re.compile(r"(?m)^(?:note|warning|error): .*\n")


class Shell:
    """One bash for a whole guide, so that variables and `$?` carry over between commands."""

    def __init__(self, process, scratch):
        self.process, self.out, self.err = process, scratch / "out", scratch / "err"

    def run(self, command):
        """Gives the exit status, standard output and standard error."""
        self.process.stdin.write(
            f"{{ {command}\n}} </dev/null >'{self.out}' 2>'{self.err}'\n"
            "status=$?; echo $status; (exit $status)\n"
        )
        self.process.stdin.flush()
        return int(self.process.stdout.readline()), self.out.read_text(), self.err.read_text()


@pytest.fixture
def shell(tmp_path_factory):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    pipe = subprocess.PIPE
    with subprocess.Popen(["bash"], stdin=pipe, stdout=pipe, text=True, env=environment) as bash:
        yield Shell(bash, tmp_path_factory.mktemp("shell"))


def matches(expected, found):
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    return doctest.OutputChecker().check_output(expected, found, flags)


def replay(shell, block):
    commands = COMMAND.findall(block)
    for (command, expected), (following, _) in zip(
        commands, [*commands[1:], ("", "")], strict=True
    ):
        status, out, err = shell.run(command)
        shown = f"$ {command}\n{err}{out}"
        assert status == 0 or following == "echo $?", shown
        assert matches(MESSAGE.sub("", expected), out), shown
        for message in MESSAGE.findall(expected):
            assert matches(f"...{message.strip()}...", err), shown


@pytest.mark.slow
@pytest.mark.parametrize("guide", sorted(ROOT.glob("docs/guides/*.md")), ids=lambda path: path.stem)
def test_a_guide_prints_what_it_shows(guide, shell, warehouse, pocl, monkeypatch):
    shutil.copytree(SAMPLES, warehouse / "samples")
    shutil.copytree(guide.parent, "docs/guides")
    monkeypatch.syspath_prepend(warehouse.parent)
    blocks = BLOCK.findall(guide.read_text())
    assert "console" in [language for _, language, _ in blocks]
    names = {}
    for file, language, text in blocks:
        if file and language != "console":
            Path(file).parent.mkdir(parents=True, exist_ok=True)
            Path(file).write_text(text)
        elif language == "console":
            replay(shell, text)
        elif language == "python":
            exec(text, names)
        elif language == "pycon":
            example = doctest.DocTestParser().get_doctest(text, names, guide.name, None, 0)
            runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
            assert runner.run(example, clear_globs=False).failed == 0
            names = example.globs

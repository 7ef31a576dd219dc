import doctest
import re
import shlex
from pathlib import Path

import pytest

import ulpmap
from planting import python, tune
from support import ROOT


def page(name):
    return (ROOT / "docs" / name).read_text()


@pytest.mark.slow
def test_the_walk_through(cli, opencl):
    blocks = re.findall(r"(?s)(?:`([\w.]+)`:\n\n)?```(\w+)\n(.*?)```", page("guides/ml-kernel.md"))
    assert [language for _, language, _ in blocks].count("console") == 4
    shell = Shell(cli)
    for file, language, text in blocks:
        if file:
            Path(file).write_text(text)
        elif language == "console":
            for line, expected in re.findall(r"(?m)^\$ (.*)\n((?:[^$\n].*\n)*)", text):
                found = shell.run(line)
                assert doctest.OutputChecker().check_output(expected, found, doctest.ELLIPSIS), (
                    found
                )
        else:
            example = doctest.DocTestParser().get_doctest(text, {}, "the walk-through", None, 0)
            assert doctest.DocTestRunner().run(example).failed == 0


class Shell:
    """As much of one as the page uses."""

    def __init__(self, cli):
        self.cli, self.key, self.status = cli, "", 0

    def run(self, line):
        match shlex.split(line.replace("$KEY", self.key)):
            case ["ulpmap", *arguments]:
                done = self.cli(*arguments)
                self.status = done.status
                return done.out
            case ["echo", "$?"]:
                return f"{self.status}\n"
            case ["rm", *names]:
                for name in names:
                    Path(name).unlink()
            case [assignment]:
                self.key = assignment.removeprefix("KEY=")
        return ""


def test_the_documented_columns_are_the_views():
    tuned, text = tune(python("p")), page("reference/ml.md")
    for view in ("autotune_cache", "candidates"):
        assert f"`{', '.join(ulpmap.sql(f'FROM {view}').columns)}`" in text
    cells = re.findall(r"(?m)^\| (`.*?`) \|", text.partition("columns of `trials` |")[2])
    columns = ulpmap.sql("FROM trials").columns
    assert sorted(re.findall(r"\w+", " ".join(cells))) == sorted(columns)
    assert tuned.rows.column_names == [*columns, "origin"]

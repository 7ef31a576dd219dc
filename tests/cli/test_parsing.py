"""No option is ever dropped."""

import pytest
import typer

from ulpmap.cli.main import application


def commands(words, command):
    if not hasattr(command, "commands"):
        yield words, command
    for word, inner in getattr(command, "commands", {}).items():
        yield from commands([*words, word], inner)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "command"),
    [
        pytest.param(*each, id=" ".join(each[0]))
        for each in commands([], typer.main.get_command(application()))
    ],
)
def test_two_values_for_an_option_that_takes_one_are_refused(cli, words, command):
    options = [p for p in command.params if p.param_type_name == "option"]
    single = [option for option in options if not (option.multiple or option.is_flag)]
    assert single
    for option in single:
        result = cli(*words, option.opts[0], "1", option.opts[-1], "2")
        assert (result.status, "expected one value; found '1' and '2'" in result.err) == (2, True)


def test_a_value_may_be_said_twice(cli):
    assert cli("kernels", "--format=csv", "--format", "csv").status == 0


def test_two_values_for_one_parameter_are_refused(cli):
    asked = "admit", "--backend=numpy", "--op=add", "--shape=2x2"
    result = cli(*asked, "--config=tile=8", "--config=tile=16")
    assert (result.status, "each name once" in result.err) == (2, True)

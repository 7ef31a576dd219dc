"""Parsing a command line so that a repeated option is never silently dropped."""

import copy
from typing import Any

import typer
from typer.core import TyperCommand, TyperOption


class Command(TyperCommand):
    """Refuses two values for an option that takes one. By default the last would silently win."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        parameters = [copy.copy(parameter) for parameter in self.params]
        single = [
            parameter
            for parameter in parameters
            if isinstance(parameter, TyperOption) and not (parameter.multiple or parameter.is_flag)
        ]
        for option in single:
            option.multiple = True
        collecting = TyperCommand(self.name, params=parameters)
        given, _, _ = collecting.make_parser(ctx).parse_args(list(args))
        for option in single:
            values = dict.fromkeys(given.get(option.name or "", ()))
            if len(values) > 1:
                found = " and ".join(map(repr, values))
                raise typer.BadParameter(f"expected one value; found {found}", ctx, option)
        return super().parse_args(ctx, args)

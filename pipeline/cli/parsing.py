"""Making a function into a command: its groups of options, and refusing a repeated option."""

import copy
from collections.abc import Callable
from inspect import Parameter, signature
from typing import Annotated, Any, Required, get_args, get_origin

import typer
from typer.core import TyperCommand, TyperOption

from .messages import without_credentials
from .options import Reading


def register(app: typer.Typer, name: str, function: Callable[..., None], **settings: Any) -> None:
    """Add a command. Each key of the TypedDict that describes its `**keywords` becomes an option.

    The function gets only the keywords that the user gave.
    """
    *own, keywords = signature(function).parameters.values()
    (group,) = get_args(keywords.annotation)
    options = sorted(group.__annotations__.items(), key=lambda o: o[0] in Reading.__annotations__)
    parameters = [*own, *(_parameter(*option) for option in options)]

    def command(**given: Any) -> None:
        unset = [key for key, _ in options if given[key] is None or given[key] is False]
        function(**{key: value for key, value in given.items() if key not in unset})

    command.__doc__ = function.__doc__
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    vars(command)["__signature__"] = signature(function).replace(parameters=parameters)
    app.command(name, cls=Command, context_settings=settings)(command)


def _parameter(name: str, annotation: Any) -> Parameter:
    if get_origin(annotation) is Required:
        return Parameter(name, Parameter.KEYWORD_ONLY, annotation=get_args(annotation)[0])
    kind, option = get_args(annotation)
    if kind is bool:  # Naming the flag keeps typer from adding a --no- form.
        option = typer.Option("--" + name.replace("_", "-"), help=option.help)
    default = False if kind is bool else None
    return Parameter(
        name, Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option]
    )


class Command(TyperCommand):
    """Refuses two values for an option that takes one. By default the last would silently win."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        """Each argument's metavar has its own brackets and dots, to which typer would add more."""
        arguments = (each for each in self.params if not isinstance(each, TyperOption))
        return ["[OPTIONS]", *(str(each.metavar) for each in arguments)]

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
        try:
            return super().parse_args(ctx, args)
        except Exception as error:  # typer does not export the class of its usage errors.
            if "message" in vars(error):
                vars(error)["message"] = without_credentials(vars(error)["message"])
            raise

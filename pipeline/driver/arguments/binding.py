"""Matches a launch's arguments to a kernel's parameters."""

import inspect
import types
from collections.abc import Callable, Mapping
from typing import Any

from ...core.errors import CompileError, LaunchError
from ...core.specialization import declaration_of
from . import annotations
from .reading import Call, annotated_reader, read


class Binder:
    def __init__(self, function: types.FunctionType, scope: Mapping[str, Any]) -> None:
        """`scope` has the local variables that string annotations name."""
        function = declaration_of(function)
        parameters = list(inspect.signature(function, follow_wrapped=False).parameters.values())
        if parameters and parameters[-1].kind is inspect.Parameter.VAR_KEYWORD:
            raise CompileError(f"a kernel cannot take **{parameters[-1].name}", remedy="Name each parameter.")
        self.parameters = parameters
        self.names = tuple(parameter.name for parameter in parameters)
        by_position = all(p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD) for p in parameters)
        self.arity = len(parameters) if by_position else -1
        self._bind = _binding_function(function, parameters)
        found = [annotations.interpret(parameter, function, scope) for parameter in parameters]
        self.annotations = dict(zip(self.names, found, strict=True))
        self.readers = [
            annotated_reader(annotation, parameter.kind is parameter.VAR_POSITIONAL) if annotation else None
            for annotation, parameter in zip(found, parameters, strict=True)
        ]

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        """One value for each parameter."""
        try:
            return self._bind(*args, **kwargs)
        except TypeError as error:
            raise LaunchError(str(error), remedy=f"Its parameters are: {', '.join(self.names) or 'none'}.") from None

    def read(self, values: tuple[Any, ...]) -> Call:
        call = Call()
        for name, reader, value in zip(self.names, self.readers, values, strict=True):
            try:
                (reader or read)(call, value)
            except RecursionError:
                remedy = "Put its values in one tuple, or in an array."
                raise LaunchError(f"the argument `{name}` is nested too deeply", remedy=remedy) from None
            except LaunchError as error:
                path, _, problem = (
                    error._problem.partition(" ") if error._problem[0] in ".[" else ("", "", error._problem)
                )
                error._problem = f"the argument `{name}{path}` {problem}"
                raise
        return call


def _binding_function(
    function: types.FunctionType, parameters: list[inspect.Parameter]
) -> Callable[..., tuple[Any, ...]]:
    """A function with the kernel's signature that returns its arguments, so that Python itself does the matching."""
    bare = inspect.Signature([p.replace(annotation=p.empty, default=p.empty) for p in parameters])
    bind: types.FunctionType = eval(f"lambda {str(bare)[1:-1]}: ({''.join(f'{p.name}, ' for p in parameters)})", {})
    bind.__defaults__, bind.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
    bind.__qualname__ = function.__name__
    return bind

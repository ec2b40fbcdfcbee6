"""With `plugins = ["ruda.mypy_plugin"]`, mypy reads the rank in `ruda.Tensor[ruda.f32, 2]` as `Literal[2]`."""

from collections.abc import Callable
from functools import partial

from mypy.plugin import AnalyzeTypeContext, Plugin
from mypy.types import AnyType, LiteralType, RawExpressionType, Type, TypeOfAny

_CLASSES = {
    "ruda.driver.tensors.tensor.Tensor": "ruda.driver.tensors.tensor.Tensor",
    "ruda.driver.arguments.annotations.ReadOnly": "ruda.driver.tensors.tensor.Tensor",
    "ruda.driver.arguments.annotations.Piece": "ruda.driver.arguments.annotations.Piece",
}


def _analyze(name: str, context: AnalyzeTypeContext) -> Type:
    api, given = context.api, context.type.args
    found: list[Type] = [AnyType(TypeOfAny.special_form)] * 2
    if len(given) > len(found):
        api.fail(f'"{context.type.name}" takes a dtype and a rank', context.context)
    for place, one in enumerate(given[:2]):
        if place == 1 and isinstance(one, RawExpressionType) and isinstance(one.literal_value, int):
            found[place] = LiteralType(one.literal_value, api.named_type("builtins.int", []))
        else:
            found[place] = api.analyze_type(one)
    return api.named_type(name, found)


class _Ranks(Plugin):
    def get_type_analyze_hook(self, fullname: str) -> Callable[[AnalyzeTypeContext], Type] | None:
        return partial(_analyze, _CLASSES[fullname]) if fullname in _CLASSES else None


def plugin(version: str) -> type[Plugin]:
    return _Ranks

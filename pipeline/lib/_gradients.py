"""Joins a call to PyTorch's autograd. A result that only looked constant would train a model wrongly, in silence."""

import sys
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

Backward = Callable[..., Sequence[Any]]
"""From the gradient of each result, that of each of the call's arrays, or None. It must not read the results."""


def are_wanted(arrays: Sequence[Any]) -> bool:
    torch = sys.modules.get("torch")
    if torch is None:
        return False
    # The level is negative outside `dual_level()`, and is quicker to read than any tensor's tangent.
    if getattr(forward := torch.autograd.forward_ad, "_current_level", 0) >= 0:
        tensors = [array for array in arrays if isinstance(array, torch.Tensor)]
        if any(forward.unpack_dual(tensor).tangent is not None for tensor in tensors):
            raise NotImplementedError("ruda.lib has no forward-mode gradients: detach its arguments")
    if not torch.is_grad_enabled():
        return False
    return any(isinstance(array, torch.Tensor) and array.requires_grad for array in arrays)


def recorded(name: str, backward: Backward | None, arrays: Sequence[Any], results: Sequence[Any]) -> Sequence[Any]:
    torch = sys.modules["torch"]
    if not all(isinstance(result, torch.Tensor) for result in results):
        return results
    tensors = [array if isinstance(array, torch.Tensor) else None for array in arrays]
    return _function().apply((name, backward, results), *tensors)  # type: ignore[no-any-return]


@cache
def _function() -> Any:
    torch = sys.modules["torch"]

    def forward(context: Any, call: Any, *tensors: Any) -> tuple[Any, ...]:
        context.name, context.differentiate, results = call
        context.save_for_backward(*tensors * (context.differentiate is not None))
        return tuple(result.detach() for result in results)

    def backward(context: Any, *gradients: Any) -> tuple[Any, ...]:
        if context.differentiate is None:
            raise NotImplementedError(f"ruda.lib's {context.name} has no gradient: detach its arguments")
        # Reading them raises if one has been changed since.
        sources, wanted = (*context.saved_tensors, *gradients), context.needs_input_grad[1:]
        with torch.no_grad():
            found = context.differentiate(*gradients)
        found = [gradient if is_wanted else None for gradient, is_wanted in zip(found, wanted, strict=True)]
        if are_wanted(sources):
            # Under `create_graph`. `once_differentiable` would miss that they depend on the arguments too.
            name = f"gradient of {context.name}"
            found = [None if one is None else recorded(name, None, sources, [one])[0] for one in found]
        return None, *found

    methods = {"forward": forward, "backward": backward}
    return type("Ruda", (torch.autograd.Function,), {name: staticmethod(one) for name, one in methods.items()})

"""What Python's builtins, `math`, NumPy and `ruda` mean in a kernel. Each module registers its part."""

from . import (  # noqa: F401
    aggregates,
    arrays,
    classes,
    core,
    device,
    externs,
    members,
    numeric,
    operator_module,
    prelude,
    tiles,
)

"""Every scalar operation, as rows of one table."""

# Each module defines its rows. Those that add to others' rows come last.
from . import casts, division, integers, primitives, representation, signs  # noqa: F401

# isort: split
from . import exponentials, logarithms, powers, special, trigonometry  # noqa: F401

# isort: split
from . import approximate, complex_forms, refined  # noqa: F401
from .primitives import PRIMITIVES
from .table import ROWS, Row
from .terms import Complex, Ops, Term

__all__ = ["PRIMITIVES", "ROWS", "Complex", "Ops", "Row", "Term"]

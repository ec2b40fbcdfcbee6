"""Names in a form that every target's language accepts."""

import re
import unicodedata

from ..dialects import kir


def identifier(name: str) -> str:
    """What is left of a user's name in ASCII letters, digits and single underscores. It may be empty."""
    return "_".join(re.findall("[A-Za-z0-9]+", unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()))


def entry_name(kernel: kir.KernelOp) -> str:
    """The prefix keeps kernels called `switch`, `main` or `sin` apart from what those words mean to the target."""
    return f"ruda_{identifier(kernel.sym_name.data) or 'kernel'}"


def plain_path(path: str) -> str:
    """A file's name for line information, with nothing in it that needs an escape. ptxas reads only ASCII."""
    return re.sub(r'[^ -~]|["?]', "_", path.replace("\\", "/"))

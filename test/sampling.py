"""Which tests a slow device runs. The sample is the same on every run, and RUDA_EVERY_TEST=1 lifts it."""

import os
import zlib
from dataclasses import dataclass

import numpy as np

from ruda.core.dtypes import DType

TAKES_ALL = bool(os.environ.get("RUDA_EVERY_TEST"))

TABLES = ("test_scalars", "test_atomics", "test_warps")
"""Each case is another operation or type, which each target spells in its own way."""
PRODUCTS = ("test_tile_products", "test_tile_fusions", "test_tile_attention")
"""A case takes a GPU's passes a second or more."""
ALIKE = {"test_idioms": 4, "test_programs": 4, "test_rust": 4, "test_bit_tricks": 2, "test_driver_faults": 4}
ALIKE |= {"test_random_blocks": 2, "test_random_indexes": 2, "test_tile_programs": 2}
"""Many cases of one kind, for which a share is so many times smaller."""


@dataclass(frozen=True)
class Share:
    """A device takes one test in so many. Devices with different turns take different tests."""

    turn: int
    one_in: int = 1
    tables: int = 1
    tiles: int = 1
    products: int = 1
    each_function: str | None = None
    """The kind, "threads" or "tiles", of which it takes a case of every test function, as it does of the tables."""
    types_by_file: str | None = None
    """The kind of which it meets every dtype in each file that has it, and not just once."""

    def takes(self, test):
        file = test.path.stem
        one_in = self.tiles if is_of_tiles(test) else self.tables if file in TABLES else self.one_in
        one_in = self.products if file in PRODUCTS else one_in * ALIKE.get(file, 1)
        return is_turn(case_of(test), one_in, self.turn)

    def musts(self, test):
        """What the sample must hold an example of, of which this test is one."""
        file, kind, found = test.path.stem, "tiles" if is_of_tiles(test) else "threads", set()
        # `half` cuts a list of operations or of dtypes in two.
        half = test.callspec.params.get("half")
        if kind == self.each_function or file in TABLES or half is not None:
            found.add((file, test.originalname, half))
        if kind == self.types_by_file or file not in PRODUCTS:
            types = filter(None, map(_dtype_name, test.callspec.params.values()))
            found |= {(file if kind == self.types_by_file else kind, name) for name in types}
        return found

    def sample(self, tests):
        """The ids of those that it takes. One that it takes from the whole suite it also takes from any part."""
        taken = {test.nodeid for test in tests if self.takes(test)}
        seen = {must for test in tests if test.nodeid in taken for must in self.musts(test)}
        for test in sorted(tests, key=lambda test: rank(f"{self.turn}{case_of(test)}")):
            if not (musts := self.musts(test)) <= seen:
                taken.add(test.nodeid)
                seen |= musts
        return taken


def is_of_tiles(test):
    return test.path.name.startswith("test_tile")


def case_of(test):
    """Its name, which is the same on every device."""
    name, _, parameters = test.name.partition("[")
    return name + parameters.replace(test.callspec.params["device"], "", 1)


def is_turn(name, one_in, turn=0):
    return TAKES_ALL or (rank(name) - turn) % one_in == 0


def rank(name):
    # The low bits of a CRC follow those of the last characters.
    return zlib.crc32(name.encode()) % 65521


def _dtype_name(value):
    if isinstance(value, DType):
        value = value.scalar_type
    return value.__name__ if isinstance(value, type) and issubclass(value, np.generic) else None

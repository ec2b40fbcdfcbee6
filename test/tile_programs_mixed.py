"""Random tile programs in which products on the fast paths meet a few other kinds of statement, again and again.

`TileProgram` seldom has two rare things at once, or uses a loaded factor for anything else.
"""

import tile_programs_runner
from tile_programs import TileProgram
from tile_programs_writer import OPERANDS, Writer


class MixedProgram(TileProgram):
    def __init__(self, seed):
        Writer.__init__(self, seed)
        rng = self.rng
        self.tidy, self.operands = True, [rng.choice(OPERANDS)] * 3 + [rng.choice(OPERANDS)]
        self.lengths = rng.choices((16, 32, 64, 64, 64, 128), k=2) + [64] * rng.randrange(3)
        self.others = rng.sample(super().simple_forms(), 3)
        self.keep(super().load(self.shape(), self.operands[0]))
        self.compose()

    def simple_forms(self):
        return [*self.others * 2, *[self.binary] * 2, *[self.product] * 4]

    def load(self, shape, dtype):
        """Half of them get names, by which later lines use them again."""
        value = super().load(shape, dtype)
        if self.rng.random() < 0.5:
            value = self.keep(value)
            del self.unused[value.text]
        return value


def check(seed, folder):
    tile_programs_runner.check(seed, folder, MixedProgram)

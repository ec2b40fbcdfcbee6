"""An NVIDIA GPU for tests. It executes the legal kernel of the ptx target, and faults on what hardware may tolerate.

As a pytest plugin it runs any tests on one architecture, and importing it does the same for a script:

    RUDA_DEVICE=emulator:90 PYTHONPATH=test pytest -p emulator ...
"""

from .device import ARCHITECTURES, PLAIN, install
from .faults import Fault

__all__ = ["ARCHITECTURES", "PLAIN", "Fault"]

install()

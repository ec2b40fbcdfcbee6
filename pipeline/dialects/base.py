"""What all of Ruda's ops derive from."""

from abc import ABCMeta

from xdsl.irdl import IRDLOperation


class _Concrete(ABCMeta):
    """Passes ask `isinstance` of every op, and ABCMeta's, which looks for virtual subclasses, is far slower."""

    __instancecheck__ = type.__instancecheck__


class Op(IRDLOperation, metaclass=_Concrete):
    """No class may be registered as a virtual subclass of one."""

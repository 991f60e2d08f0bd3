"""`ndarray.flags`, answered without computing the array."""

from typing import Any

import numpy

from . import _core

_SHORT_NAMES = {
    "C": "c_contiguous",
    "F": "f_contiguous",
    "O": "owndata",
    "W": "writeable",
    "A": "aligned",
    "X": "writebackifcopy",
    "B": "behaved",
    "CA": "carray",
    "FA": "farray",
    "FORTRAN": "f_contiguous",
}


class Flags:
    __slots__ = ("_array",)

    def __init__(self, array: Any) -> None:
        self._array = array

    @property
    def c_contiguous(self) -> bool:
        return _core.contiguity(self._array)[0]

    @property
    def f_contiguous(self) -> bool:
        return _core.contiguity(self._array)[1]

    @property
    def fnc(self) -> bool:
        return self.f_contiguous and not self.c_contiguous

    @property
    def owndata(self) -> bool:
        return self._array.base is None

    @property
    def writeable(self) -> bool:
        return _core.is_writable(self._array)

    @writeable.setter
    def writeable(self, value: object) -> None:
        base = self._array.base
        is_allowed = _core.memory_is_writable(self._array) and (
            base is None or base.flags.writeable
        )
        if value and not (is_allowed or self.writeable):
            raise ValueError("cannot set WRITEABLE flag to True of this array")
        _core.set_writable(self._array, bool(value))

    def __getattr__(self, name: str) -> Any:
        return getattr(_core.to_numpy(self._array).flags, name)

    def __getitem__(self, key: str) -> Any:
        numpy.empty(0).flags[key]  # type: ignore[index]  # Raises for an unknown flag.
        return getattr(self, _SHORT_NAMES.get(key, key.lower()))

    def __setitem__(self, key: str, value: object) -> None:
        setattr(self, _SHORT_NAMES.get(key, key.lower()), value)

    def __eq__(self, other: object) -> bool:
        return repr(self) == repr(other)

    def __repr__(self) -> str:
        names = "C_CONTIGUOUS F_CONTIGUOUS OWNDATA WRITEABLE ALIGNED WRITEBACKIFCOPY".split()
        return "".join(f"  {name} : {self[name]}\n" for name in names)

"""The plain values that the native module hands out: errors, numbers, enumerations and counts of misses."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from fractions import Fraction
from typing import final


class Error(Exception):
    """What Hedra cannot do with its input."""


class ParseError(Error):
    """A text is not in isl's notation. The message shows the place."""


class OutOfBudget(Error):
    """A call has needed more work than `set_budget` allows."""


class IllegalError(Error):
    """An edit of a loop nest may change what it computes."""


@final
class Val(int):
    """A whole number, with the methods by which islpy's becomes one."""

    def to_python(self) -> int:
        return int(self)

    def get_num_si(self) -> int:
        return int(self)

    def is_int(self) -> bool:
        return True


def _exact(numerator: int, denominator: int) -> Val | Fraction:
    return Val(numerator) if denominator == 1 else Fraction(numerator, denominator)


class dim_type(IntEnum):
    param = 1
    in_ = 2
    out = 3
    set = 3


class ast_loop_type(IntEnum):
    default = 0
    atomic = 1
    unroll = 2
    separate = 3


class schedule_node_type(IntEnum):
    band = 0
    context = 1
    domain = 2
    expansion = 3
    extension = 4
    filter = 5
    leaf = 6
    guard = 7
    mark = 8
    sequence = 9
    set = 10


@dataclass(frozen=True)
class Counts:
    """Accesses, and those that miss, by their kinds. `exact` is false for an estimate."""

    accesses: int
    cold: int
    capacity: int
    conflict: int
    exact: bool

    @property
    def misses(self) -> int:
        return self.cold + self.capacity + self.conflict

    @property
    def miss_rate(self) -> float:
        return self.misses / max(self.accesses, 1)


@dataclass(frozen=True)
class Prediction(Counts):
    """The counts of a whole file, and of each statement and array. The true misses lie within `bounds`."""

    statements: dict[str, Counts]
    arrays: dict[str, Counts]
    bounds: tuple[int, int]
    footprint_bytes: int
    computed_nests: int


_Entry = tuple[str, str, int, int, int, int, bool]


def _total(entries: Iterable[_Entry]) -> tuple[int, int, int, int, bool]:
    accesses, cold, capacity, conflict, exact = zip((0, 0, 0, 0, True), *(entry[2:] for entry in entries), strict=True)
    return sum(accesses), sum(cold), sum(capacity), sum(conflict), all(exact)


def _grouped(named: Iterable[tuple[str, _Entry]]) -> dict[str, Counts]:
    groups: dict[str, list[_Entry]] = {}
    for name, entry in named:
        groups.setdefault(name, []).append(entry)
    return {name: Counts(*_total(group)) for name, group in groups.items()}


def _prediction(entries: list[_Entry], bounds: tuple[int, int], footprint: int, nests: int) -> Prediction:
    statements, arrays = _grouped((own[0], own) for own in entries), _grouped((own[1], own) for own in entries)
    return Prediction(*_total(entries), statements, arrays, bounds, footprint, nests)

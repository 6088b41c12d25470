"""Allocations. Each field is that of the same name in the JSON form, but for a move's two ends."""

from dataclasses import dataclass, field
from typing import TypeAlias


@dataclass(frozen=True)
class Arg:
    """The incoming argument slot at this offset."""

    arg: int


@dataclass(frozen=True)
class Out:
    """The outgoing argument slot at this offset."""

    out: int


@dataclass(frozen=True)
class Constant:
    """This value is a constant, and is computed where it is needed."""

    constant: int


# A string is a register, a number the offset of a spill slot, and `None` nowhere.
Location: TypeAlias = str | int | Arg | Out | Constant | None


@dataclass(frozen=True)
class Remake:
    """The source of a move that runs the `pure` instruction of a value again."""

    remake: int
    inputs: tuple[Location, ...]


@dataclass
class Move:
    """Its `size` is by default that of the register's class."""

    source: Location | Remake
    target: Location
    size: int | None = None
    exchange: bool = False


# The moves of a list happen at once.
Step: TypeAlias = Move | list[Move]


@dataclass
class Root:
    """An entry of a stack map, for a `value` or for a `temp`."""

    location: Location
    value: int | None = None
    temp: int | None = None
    base: Location = None


@dataclass
class AllocatedInst:
    """A location for each operand, and the moves that run just before the instruction."""

    locations: list[Location] = field(default_factory=list)
    moves: list[Step] = field(default_factory=list)
    roots: list[Root] = field(default_factory=list)
    live: list[str] = field(default_factory=list)


@dataclass
class AllocatedBlock:
    """`edges` is empty, or has for each successor the moves of a new block on that edge."""

    insts: list[AllocatedInst] = field(default_factory=list)
    edges: list[list[Step]] = field(default_factory=list)


@dataclass
class LabelRange:
    label: int
    block: int
    start: int
    end: int
    location: Location


@dataclass
class Allocation:
    """What an allocator adds to a function. `frame` is how many bytes the spill slots take."""

    frame: int
    blocks: list[AllocatedBlock]
    align: int | None = None
    outgoing: int | None = None
    saved: list[str] | None = None
    label_ranges: list[LabelRange] = field(default_factory=list)

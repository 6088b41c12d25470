"""Functions. Each field is that of the same name in the JSON form.

A value, a block or a label is its position in the function's list.
"""

import typing
from collections.abc import Iterable
from dataclasses import dataclass, field

from ._allocation import Allocation
from ._machine import Machine

Role: typing.TypeAlias = typing.Literal[
    "input",
    "output",
    "late_input",
    "early_output",
    "temp",
    "snapshot",
    "early_snapshot",
    "recovered",
]
Policy: typing.TypeAlias = typing.Literal[
    "reg",
    "stack",
    "any",
    "fixed",
    "subset",
    "tied",
    "tied_either",
    "tied_any",
    "same",
    "arg",
    "out",
    "next",
    "given",
    "undefined",
    "part",
    "insert",
    "unread",
]


@dataclass
class Operand:
    """A temp has a `type` and no `value`. The fields after `policy` are for those that name one."""

    role: Role
    value: int | None = None
    type: str | None = None
    policy: Policy = "reg"
    reg: str | None = None
    set: str | None = None
    input: int | None = None
    other_input: int | None = None
    offset: int | None = None


def use(value: int, *, fixed: str | None = None) -> Operand:
    """An input in any register of its class, or in the `fixed` one."""
    return Operand(
        "input", value, policy="reg" if fixed is None else "fixed", reg=fixed
    )


def define(value: int, *, fixed: str | None = None, tied: int | None = None) -> Operand:
    """An output in any register of its class, in the `fixed` one, or in that of input `tied`."""
    policy: Policy = "reg" if fixed is None else "fixed"
    return Operand(
        "output", value, None, policy if tied is None else "tied", fixed, input=tied
    )


@dataclass
class Literal:
    """An input that is no value, and comes `after` so many that are."""

    after: int
    number: str | None = None
    reg: str | None = None
    function: str | None = None


@dataclass
class Inst:
    """`clobbers` may name sets: `Machine.expand` gives the registers."""

    opcode: str
    operands: list[Operand] = field(default_factory=list)
    clobbers: list[str] = field(default_factory=list)
    literals: list[Literal] = field(default_factory=list)
    safepoint: typing.Literal["roots", "roots_and_live"] | None = None
    constant: bool = False
    attributes: list[str] = field(default_factory=list)
    executable: bool = False


@dataclass
class Edge:
    """An edge to `block`, which `passes` a value to each of its phis."""

    block: int
    passes: list[int] = field(default_factory=list)
    unsplittable: bool = False


@dataclass
class Block:
    """Its last instruction is its terminator. With no `successors`, the function ends there."""

    insts: list[Inst] = field(default_factory=list)
    phis: list[int] = field(default_factory=list)
    successors: list[Edge] = field(default_factory=list)
    cold: bool = False
    osr: bool = False
    frequency: float | None = None
    number: int | None = None

    def add(
        self, opcode: str, *operands: Operand, clobbers: Iterable[str] = ()
    ) -> Inst:
        """Adds an instruction at the end."""
        self.insts.append(Inst(opcode, list(operands), list(clobbers)))
        return self.insts[-1]


@dataclass
class Label:
    name: str
    value: int


@dataclass
class Derived:
    value: int
    base: int


@dataclass
class Hint:
    value: int
    reg: str


@dataclass
class Function:
    """`values` has the type of each value. The first block is the entry."""

    name: str
    machine: Machine
    values: list[str] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)
    derived: list[Derived] = field(default_factory=list)
    hints: list[Hint] = field(default_factory=list)
    value_numbers: list[int] = field(default_factory=list)
    allocation: Allocation | None = None

    def new_value(self, type_name: str) -> int:
        """Declares a value, for a phi or an output to define."""
        self.values.append(type_name)
        if self.value_numbers:
            self.value_numbers.append(max(self.value_numbers) + 1)
        return len(self.values) - 1

    def new_block(self) -> Block:
        """Adds an empty block at the end."""
        self.blocks.append(Block())
        return self.blocks[-1]

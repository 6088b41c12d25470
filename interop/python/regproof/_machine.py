"""Machines. Each field is that of the same name in the JSON form."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, Protocol, TypeVar


@dataclass
class RegisterClass:
    name: str
    size: int
    widths: list[int] = field(default_factory=list)
    zeroes: list[int] = field(default_factory=list)
    keeps: list[int] = field(default_factory=list)
    exchanges: bool = False
    immovable: bool = False


@dataclass
class Register:
    name: str
    reg_class: str
    kind: Literal["volatile", "saved", "scratch", "reserved", "zero"] = "volatile"
    parts: list[str] = field(default_factory=list)


@dataclass
class Type:
    name: str
    reg_class: str
    size: int | None = None
    trace: Literal["gc", "interior", "boxed"] | None = None


@dataclass
class RegisterSet:
    name: str
    members: list[str]


@dataclass
class CrossMove:
    between: list[str]
    size: int


class _Named(Protocol):
    name: str


_Item = TypeVar("_Item", bound=_Named)


def _named(items: list[_Item], name: str) -> _Item | None:
    return next((item for item in items if item.name == name), None)


@dataclass
class Machine:
    """A target's registers and types. Each class is also a type of its own name."""

    name: str
    classes: list[RegisterClass]
    registers: list[Register]
    types: list[Type] = field(default_factory=list)
    sets: list[RegisterSet] = field(default_factory=list)
    ordered_parts: bool = False
    stack_moves: list[int] = field(default_factory=list)
    cross_moves: list[CrossMove] = field(default_factory=list)
    constant_stores: list[int] = field(default_factory=list)
    constant_operands: bool = False
    byte_order: Literal["little", "big"] | None = None
    ignores_upper_bits: bool = False
    slot_align: int | None = None
    aligned_operands: bool = False
    argument_align: int | None = None
    home_space: int = 0

    def class_of(self, type_name: str) -> RegisterClass:
        """The class whose registers hold values of a type. It is a `KeyError` if there is none."""
        declared = _named(self.types, type_name)
        found = _named(self.classes, declared.reg_class if declared else type_name)
        if found is None:
            raise KeyError(type_name)
        return found

    def allocatable(self, type_name: str) -> list[str]:
        """The registers that may hold a value of a type, in order of preference."""
        name = self.class_of(type_name).name
        return [
            register.name
            for register in self.registers
            if register.reg_class == name and register.kind in ("volatile", "saved")
        ]

    def expand(self, names: Iterable[str]) -> list[str]:
        """The registers that these registers and sets stand for, as an instruction's clobbers do."""
        registers: list[str] = []
        for name in names:
            named = _named(self.sets, name)
            registers += named.members if named else [name]
        return registers

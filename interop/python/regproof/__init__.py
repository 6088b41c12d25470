"""Checks and fuzzes register allocators, and allocates registers."""

import json
import typing
from dataclasses import replace

from . import _forms, _native
from ._allocation import (
    AllocatedBlock,
    AllocatedInst,
    Allocation,
    Arg,
    Constant,
    LabelRange,
    Location,
    Move,
    Out,
    Remake,
    Root,
    Step,
)
from ._function import (
    Block,
    Derived,
    Edge,
    Function,
    Hint,
    Inst,
    Label,
    Literal,
    Operand,
    Policy,
    Role,
    define,
    use,
)
from ._fuzz import Allocator, Declined, Finding, FuzzFailure, Summary, fuzz, serve
from ._machine import CrossMove, Machine, Register, RegisterClass, RegisterSet, Type
from ._native import InputError

__all__ = [
    "AllocatedBlock",
    "AllocatedInst",
    "Allocation",
    "Allocator",
    "Arg",
    "Block",
    "Constant",
    "CrossMove",
    "Declined",
    "Derived",
    "Edge",
    "Finding",
    "Function",
    "FuzzFailure",
    "Hint",
    "InputError",
    "Inst",
    "Label",
    "LabelRange",
    "Literal",
    "Location",
    "Machine",
    "Move",
    "Operand",
    "Out",
    "Policy",
    "Register",
    "RegisterClass",
    "RegisterSet",
    "Remake",
    "Role",
    "Root",
    "Step",
    "Summary",
    "Type",
    "WrongAllocation",
    "allocate",
    "builtin_machine",
    "check",
    "define",
    "fuzz",
    "parse",
    "parse_machine",
    "serve",
    "to_json",
    "to_lir",
    "use",
]


class WrongAllocation(AssertionError):
    """The checker rejects an allocation, which breaks this `rule`."""

    def __init__(self, rule: str, message: str) -> None:
        super().__init__(message)
        self.rule = rule


def parse(source: str) -> list[Function]:
    """The functions of LIR text or JSON, each with its machine and any allocation."""
    return _forms.read_document(_native.to_json(source))[1]


def parse_machine(source: str) -> Machine:
    """The one machine that LIR text or JSON has."""
    machines = _forms.read_document(_native.to_json(source))[0]
    if len(machines) != 1:
        raise InputError(f"expected one machine, found {len(machines)}")
    return machines[0]


def builtin_machine(name: str) -> Machine:
    """A built-in machine, such as `x64` or `aarch64`."""
    return _forms.read_document(_native.builtin(name))[0][0]


def to_lir(*functions: Function) -> str:
    """The functions as a LIR file, with their machines and any allocations."""
    return _native.to_lir(_forms.write_document(functions))


def to_json(*functions: Function) -> str:
    """The same in the JSON form."""
    return _native.to_json(_forms.write_document(functions))


def check(function: Function, allocation: Allocation | None = None) -> None:
    """Raises `WrongAllocation` unless `allocation`, or else the function's own, is correct."""
    __tracebackhide__ = (
        True  # pytest would show this function's source before the error.
    )
    allocated = replace(function, allocation=allocation or function.allocation)
    fault = _native.check(_forms.write_document([allocated]))
    if fault is not None:
        raise WrongAllocation(*fault)


def allocate(
    function: Function,
    algorithm: typing.Literal["linear", "simple", "greedy", "backtracking"]
    | None = None,
) -> Allocation:
    """regproof's own allocation of a function in SSA form. It has been checked."""
    document = _forms.write_document([replace(function, allocation=None)])
    return _forms.read_allocation(json.loads(_native.allocate(document, algorithm)))

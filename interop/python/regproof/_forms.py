"""Between the objects and their JSON form."""

import json
from collections.abc import Callable, Iterable
from dataclasses import is_dataclass
from typing import Any, TypeVar

from ._allocation import (
    AllocatedBlock,
    AllocatedInst,
    Allocation,
    Arg,
    Constant,
    LabelRange,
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
)
from ._machine import CrossMove, Machine, Register, RegisterClass, RegisterSet, Type

_Object = TypeVar("_Object")
_Reader = Callable[[Any], Any]

# The keys that are keywords in Python.
_FIELDS = {"class": "reg_class", "from": "source", "to": "target"}
_KEYS = {field: key for key, field in _FIELDS.items()}


def _reader(make: Callable[..., _Object], **parts: _Reader) -> Callable[[Any], _Object]:
    """Reads an object. Each of `parts` reads the key of its name, and the others stay as they are."""

    def read(form: dict[str, Any]) -> _Object:
        fields = {_FIELDS.get(key, key): value for key, value in form.items()}
        for name, read_part in parts.items():
            if name in fields:
                fields[name] = read_part(fields[name])
        return make(**fields)

    return read


def _each(read: _Reader) -> _Reader:
    return lambda forms: [read(form) for form in forms]


def _flat(make: Callable[..., object]) -> _Reader:
    """Reads a list of objects that have no parts. Most of a function is such lists."""
    return lambda forms: [make(**form) for form in forms]


def _location(form: Any) -> Any:
    if not isinstance(form, dict):
        return form
    if "remake" in form:
        return Remake(form["remake"], tuple(map(_location, form["inputs"])))
    return (Arg if "arg" in form else Out if "out" in form else Constant)(**form)


_move = _reader(Move, source=_location, target=_location)


def _step(form: Any) -> Step:
    return list(map(_move, form)) if isinstance(form, list) else _move(form)


_allocated_inst = _reader(
    AllocatedInst,
    locations=_each(_location),
    moves=_each(_step),
    roots=_each(_reader(Root, location=_location, base=_location)),
)
read_allocation = _reader(
    Allocation,
    blocks=_each(
        _reader(AllocatedBlock, insts=_each(_allocated_inst), edges=_each(_each(_step)))
    ),
    label_ranges=_each(_reader(LabelRange, location=_location)),
)
_machine = _reader(
    Machine,
    classes=_flat(RegisterClass),
    registers=_each(_reader(Register)),
    types=_each(_reader(Type)),
    sets=_flat(RegisterSet),
    cross_moves=_flat(CrossMove),
)
_inst = _reader(Inst, operands=_flat(Operand), literals=_flat(Literal))
_function = _reader(
    Function,
    blocks=_each(_reader(Block, insts=_each(_inst), successors=_flat(Edge))),
    labels=_flat(Label),
    derived=_flat(Derived),
    hints=_flat(Hint),
    allocation=read_allocation,
)


def read_document(source: str) -> tuple[list[Machine], list[Function]]:
    """Reads a document as regproof writes it."""
    document = json.loads(source)
    machines = [_machine(form) for form in document["machines"]]
    functions = document["functions"]
    return machines, [
        _function(it | {"machine": machines[it["machine"]]}) for it in functions
    ]


def _fields(item: object) -> dict[str, Any]:
    if not is_dataclass(item):
        raise TypeError(
            f"{type(item).__name__} is no part of a function or an allocation"
        )
    return {_KEYS.get(name, name): value for name, value in vars(item).items()}


def write(item: object) -> str:
    return json.dumps(item, default=_fields, check_circular=False)


def write_document(
    functions: Iterable[Function], machines: Iterable[Machine] = ()
) -> str:
    listed = list(machines)
    positions: dict[int, int] = {}
    forms = []
    for function in functions:
        if id(function.machine) not in positions:
            positions[id(function.machine)] = len(listed)
            listed.append(function.machine)
        forms.append(_fields(function) | {"machine": positions[id(function.machine)]})
    return write({"machines": listed, "functions": forms})

#!/usr/bin/env python3
"""A register allocator for `regproof fuzz --allocator-cmd`: LIR in, allocated LIR out.

Every value lives in a slot of its own. An instruction's inputs are loaded just before it, and its
outputs are stored just after. With `--features`, it prints the features that it can take.
"""

import re
import sys

FEATURES = (
    "classes,empty-class,one-register,few-registers,many-registers,saved,reserved,scratch,"
    "no-scratch,widths,stack-moves,no-stack-moves,narrow-types,branches,switches,critical-edges,"
    "loops,irreducible,endless-loops,unreachable,osr,shuffled-blocks,cold,frequencies,phis,"
    "cyclic-phis,dead-phis,many-operands,full-pressure,any,stack,tied,literals,constants"
)

# A value, its type where it is defined, and its policy.
OPERAND = re.compile(r"\b(v\d+)(?::([\w.]+))?(?:\(([^)]*)\))?")


class Allocator:
    def __init__(self) -> None:
        self.registers: dict[str, list[str]] = {}  # by class
        self.classes: dict[str, str] = {}  # by type
        self.slot_size = 1
        self.types: dict[str, str] = {}  # by value
        self.slots: dict[str, int] = {}

    def read_machine(self, words: list[str]) -> None:
        match words:
            case ["class", name, "size", size]:
                self.classes[name], self.registers[name] = name, []
                self.slot_size = max(self.slot_size, int(size))
            case ["regs" | "saved", *names]:
                list(self.registers.values())[-1].extend(names)
            case ["type", name, "of", parent, *_]:
                self.classes[name] = parent

    def slot(self, name: str) -> str:
        return f"[{self.slots.setdefault(name, len(self.slots)) * self.slot_size}]"

    def inbox(self, phi: str) -> str:
        """Where a predecessor leaves a phi's input, while the phi's old value may still be read."""
        return self.slot("next " + phi)

    def free_register(self, value: str, taken: list[str]) -> str:
        registers = self.registers[self.classes[self.types[value]]]
        return next(register for register in registers if register not in taken)

    def copy(self, value: str, source: str, target: str) -> list[str]:
        register = self.free_register(value, [])
        return [f"  move {source} -> {register}", f"  move {register} -> {target}"]

    def instruction(self, line: str) -> list[str]:
        operands = OPERAND.findall(line)
        ties = {
            int(policy.split()[1])
            for _, _, policy in operands
            if policy.startswith("tied")
        }
        inputs: list[str] = []
        outputs: list[str] = []
        loads: list[str] = []
        stores: list[str] = []
        for value, type_name, policy in operands:
            if type_name:
                continue
            if policy in ("any", "stack") and len(inputs) not in ties:
                inputs.append(self.slot(value))
            else:
                inputs.append(self.free_register(value, inputs))
                loads.append(f"  move {self.slot(value)} -> {inputs[-1]}")
        for value, type_name, policy in operands:
            if not type_name:
                continue
            if policy in ("any", "stack"):
                outputs.append(self.slot(value))
                continue
            if policy.startswith("tied"):
                outputs.append(inputs[int(policy.split()[1])])
            else:
                outputs.append(
                    self.free_register(value, outputs + [inputs[k] for k in ties])
                )
            stores.append(f"  move {outputs[-1]} -> {self.slot(value)}")
        locations = iter(outputs + inputs)
        return [
            *loads,
            OPERAND.sub(lambda found: f"{found[0]}@{next(locations)}", line),
            *stores,
        ]

    def function(self, header: str, lines: list[str]) -> list[str]:
        self.types = {
            v: name for line in lines for v, name, _ in OPERAND.findall(line) if name
        }
        self.slots = {}
        blocks: list[list[str]] = []
        for line in lines:
            if re.match(r"b\d+:", line):
                blocks.append([])
            blocks[-1].append(line)
        phis = [line for line in lines if " = phi " in line]
        body: list[str] = []
        for head, *rest in blocks:
            own = [line for line in rest if line in phis]
            body += [head, *own]
            for line in own:
                phi = OPERAND.findall(line)[0][0]
                body += self.copy(phi, self.inbox(phi), self.slot(phi))
            for line in rest[len(own) : -1]:
                body += self.instruction(line)
            for line in phis:
                phi = OPERAND.findall(line)[0][0]
                for value in re.findall(rf"\b{head.split(':')[0]} (v\d+)", line):
                    body += self.copy(value, self.slot(value), self.inbox(phi))
            body += self.instruction(rest[-1])
        return [
            header.replace("{", f"frame {len(self.slots) * self.slot_size} {{"),
            *body,
            "}",
        ]


def main() -> None:
    if sys.argv[1:] == ["--features"]:
        print(FEATURES)
        return
    allocator = Allocator()
    lines = (line.split(";")[0].rstrip() for line in sys.stdin)
    for line in lines:
        if line.startswith("function "):
            body = [line for line in iter(lambda: next(lines), "}") if line]
            print("\n".join(allocator.function(line, body)))
        else:
            allocator.read_machine(line.split())
            print(line)


if __name__ == "__main__":
    main()

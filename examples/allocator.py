#!/usr/bin/env python3
"""A register allocator for `regproof fuzz --protocol json-lines`, which needs no library.

Every value lives in a slot of its own. An instruction's inputs are loaded just before it, and its
outputs are stored just after. With `--features`, it prints the features that it can take.
"""

import json
import sys
from typing import Any

FEATURES = (
    "classes,empty-class,one-register,few-registers,many-registers,saved,reserved,scratch,"
    "no-scratch,widths,stack-moves,no-stack-moves,narrow-types,branches,switches,critical-edges,"
    "loops,irreducible,endless-loops,unreachable,osr,shuffled-blocks,cold,frequencies,phis,"
    "cyclic-phis,dead-phis,many-operands,full-pressure,any,stack,tied,literals,constants"
)

Object = dict[str, Any]
# A register's name, or the offset of a slot.
Location = str | int


class Declined(Exception):
    """The function has something that this allocator does not support."""


class Allocator:
    def __init__(self, machine: Object, function: Object) -> None:
        by_class: dict[str, list[str]] = {it["name"]: [] for it in machine["classes"]}
        for register in machine["registers"]:
            if "parts" in register:
                raise Declined("registers overlap")
            if register["kind"] in ("volatile", "saved"):
                by_class[register["class"]].append(register["name"])
        by_type = {it["name"]: by_class[it["class"]] for it in machine["types"]}
        self.registers = [by_type[name] for name in function["values"]]
        self.slot_size: int = max(it["size"] for it in machine["classes"])
        self.blocks: list[Object] = function["blocks"]

    def slot(self, value: int) -> int:
        return 2 * value * self.slot_size

    def inbox(self, phi: int) -> int:
        """Where a predecessor leaves a phi's input, while the phi's old value may still be read."""
        return self.slot(phi) + self.slot_size

    def copy(self, value: int, source: int, target: int) -> list[Object]:
        register = self.registers[value][0]
        return [{"from": source, "to": register}, {"from": register, "to": target}]

    def free_register(self, value: int, taken: list[Location]) -> str:
        for register in self.registers[value]:
            if register not in taken:
                return register
        raise Declined("more operands than registers")

    def instruction(self, inst: Object, moves: list[Object]) -> list[Location]:
        """Returns the operands' locations, and adds the inputs' loads to `moves`."""
        operands = inst["operands"]
        if inst["clobbers"] or "safepoint" in inst:
            raise Declined("a call")
        ties = [it["input"] for it in operands if it["policy"] == "tied"]
        inputs: list[Location] = []
        outputs: list[Location] = []
        for operand in operands:
            role, policy = operand["role"], operand["policy"]
            if role not in ("input", "output"):
                raise Declined(f"the role {role}")
            if policy not in ("reg", "any", "stack", "tied"):
                raise Declined(f"the policy {policy}")
            if role == "output":
                continue
            value = operand["value"]
            if policy != "reg" and len(inputs) not in ties:
                inputs.append(self.slot(value))
            else:
                inputs.append(self.free_register(value, inputs))
                moves.append({"from": self.slot(value), "to": inputs[-1]})
        tied = [inputs[position] for position in ties]
        for operand in operands:
            if operand["role"] == "input":
                continue
            if operand["policy"] == "tied":
                outputs.append(inputs[operand["input"]])
            elif operand["policy"] == "reg":
                outputs.append(self.free_register(operand["value"], outputs + tied))
            else:
                outputs.append(self.slot(operand["value"]))
        by_role = {"input": iter(inputs), "output": iter(outputs)}
        return [next(by_role[operand["role"]]) for operand in operands]

    def block(self, block: Object) -> Object:
        insts: list[Object] = []
        moves: list[Object] = []
        for phi in block["phis"]:
            moves += self.copy(phi, self.inbox(phi), self.slot(phi))
        for inst in block["insts"]:
            for edge in block["successors"] if inst is block["insts"][-1] else []:
                for phi, value in zip(
                    self.blocks[edge["block"]]["phis"], edge["passes"]
                ):
                    moves += self.copy(phi, self.slot(value), self.inbox(phi))
            locations = self.instruction(inst, moves)
            insts.append({"moves": moves, "locations": locations})
            moves = [
                {"from": location, "to": self.slot(operand["value"])}
                for operand, location in zip(inst["operands"], locations)
                if operand["role"] == "output" and isinstance(location, str)
            ]
        if moves:
            raise Declined("a terminator's output")
        targets = [edge["block"] for edge in block["successors"] if edge["passes"]]
        if len(set(targets)) < len(targets):
            raise Declined("two edges to the same phis")
        return {"insts": insts}


def answer(document: Object) -> Object:
    function = document["functions"][0]
    try:
        allocator = Allocator(document["machines"][function["machine"]], function)
        blocks = [allocator.block(block) for block in function["blocks"]]
    except Declined as reason:
        return {"declined": str(reason)}
    return {"frame": allocator.slot(len(function["values"])), "blocks": blocks}


if __name__ == "__main__":
    if sys.argv[1:] == ["--features"]:
        print(FEATURES)
    else:
        for line in sys.stdin:
            print(json.dumps(answer(json.loads(line))), flush=True)

"""A register allocator that keeps values in registers within a block, and in slots between blocks.

It handles calls, fixed registers, ties and clobbers, on any machine whose registers do not overlap.
Run as a program, it is a command for `regproof fuzz --protocol json-lines`.
"""

import regproof
from regproof import (
    AllocatedBlock,
    AllocatedInst,
    Allocation,
    Block,
    Declined,
    Edge,
    Function,
    Inst,
    Move,
    Operand,
    Step,
)


def value_of(operand: Operand) -> int:
    """The value of an operand that the allocator supports."""
    if operand.value is None or operand.role not in ("input", "output"):
        raise Declined(f"the role {operand.role}")
    if operand.policy not in ("reg", "any", "fixed", "tied"):
        raise Declined(f"the policy {operand.policy}")
    return operand.value


class LocalAllocator:
    def __init__(self, function: Function) -> None:
        machine = function.machine
        if any(register.parts for register in machine.registers):
            raise Declined("registers overlap")
        self.function = function
        self.registers = {
            name: machine.allocatable(name) for name in set(function.values)
        }
        self.slot_size = max(reg_class.size for reg_class in machine.classes)
        # The value in each register, and the registers whose values are in no slot yet.
        self.holds: dict[str, int] = {}
        self.dirty: set[str] = set()
        self.moves: list[Step] = []

    def slot(self, value: int) -> int:
        return 2 * value * self.slot_size

    def choose(self, value: int, avoid: set[str]) -> str:
        """The register that has `value`, or else an empty one, or else any."""
        free = [
            it for it in self.registers[self.function.values[value]] if it not in avoid
        ]
        if not free:
            raise Declined("more operands than registers")
        return min(free, key=lambda it: (self.holds.get(it) != value, it in self.holds))

    def store(self, register: str) -> None:
        if register in self.dirty:
            self.dirty.remove(register)
            self.moves.append(Move(register, self.slot(self.holds[register])))

    def evict(self, register: str) -> None:
        self.store(register)
        self.holds.pop(register, None)

    def load(self, value: int, register: str) -> None:
        if self.holds.get(register) != value:
            self.evict(register)
            source = next(
                (it for it, held in self.holds.items() if held == value), None
            )
            self.moves.append(Move(source or self.slot(value), register))
            self.holds[register] = value

    def instruction(self, inst: Inst) -> AllocatedInst:
        if inst.safepoint:
            raise Declined("a safepoint")
        values = [value_of(operand) for operand in inst.operands]
        inputs = [at for at, it in enumerate(inst.operands) if it.role == "input"]
        outputs = [at for at, it in enumerate(inst.operands) if it.role == "output"]
        chosen = {
            at: it.reg for at, it in enumerate(inst.operands) if it.reg is not None
        }
        ties = {
            at: inputs[it.input]
            for at, it in enumerate(inst.operands)
            if it.input is not None
        }
        clobbers = self.function.machine.expand(inst.clobbers)
        # An output cannot have a register that is clobbered, or that another output is fixed to.
        written = {*clobbers, *(chosen[at] for at in outputs if at in chosen)}
        for at in [*ties.values(), *inputs]:
            if at not in chosen:
                read = {chosen[other] for other in inputs if other in chosen}
                chosen[at] = self.choose(
                    values[at], read | written if at in ties.values() else read
                )
        for at in inputs:
            self.load(values[at], chosen[at])
        chosen |= {output: chosen[tied] for output, tied in ties.items()}
        for at in outputs:
            if at not in chosen:
                taken = {chosen[other] for other in outputs if other in chosen}
                chosen[at] = self.choose(values[at], written | taken)
        for register in clobbers + [chosen[at] for at in outputs]:
            self.evict(register)
        moves, self.moves = self.moves, []
        for at in outputs:
            self.holds[chosen[at]] = values[at]
            self.dirty.add(chosen[at])
        return AllocatedInst([chosen[at] for at in range(len(values))], moves)

    def edge(self, edge: Edge) -> list[Step]:
        """Copies the phis' inputs, through second slots since one phi may take another."""
        if edge.unsplittable:
            raise Declined("an unsplittable edge")
        pairs = list(zip(self.function.blocks[edge.block].phis, edge.passes))
        copies = [
            (it, self.slot(source), self.slot(it) + self.slot_size)
            for it, source in pairs
        ]
        copies += [
            (it, self.slot(it) + self.slot_size, self.slot(it)) for it, _ in pairs
        ]
        moves: list[Step] = []
        for phi, source, target in copies:
            register = self.choose(phi, set())
            moves += [Move(source, register), Move(register, target)]
        return moves

    def block(self, block: Block) -> AllocatedBlock:
        insts = [self.instruction(inst) for inst in block.insts]
        for register in list(self.holds):
            self.evict(register)
        stores, self.moves = self.moves, []
        return AllocatedBlock(
            insts, [stores + self.edge(edge) for edge in block.successors]
        )


def allocate(function: Function) -> Allocation:
    allocator = LocalAllocator(function)
    blocks = [allocator.block(block) for block in function.blocks]
    return Allocation(allocator.slot(len(function.values)), blocks)


if __name__ == "__main__":
    regproof.serve(allocate)

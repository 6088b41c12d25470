import Spec.Syntax
import Kernel.Input
/-! The machine, the function and the allocation that the kernel's arrays stand for. This undoes
`checker/src/import.rs`. -/
namespace Spec.Decode
open Kernel (Input Span Mask NONE)

def items {α} [Inhabited α] (array : Array α) (span : Span) : List α :=
  (List.range' span.start (span.end - span.start)).map (array[·]!)

def regs (mask : Mask) : List Nat := (List.range 256).filter mask.has

def optional (number : Nat) : Option Nat := if number = NONE then none else some number

def ty (it : Kernel.«Type») : Ty := ⟨it.number, it.class, it.size, it.move_size, it.traced⟩

def regClass (it : Kernel.Class) : RegClass :=
  ⟨it.size, it.moves.has, it.zeroes.has, it.keeps.has, it.has_zero, it.is_movable, it.exchanges⟩

def register (m : Kernel.Machine) (it : Kernel.Reg) : Register where
  regClass := it.class
  isAllocatable := it.allocatable_in ≠ NONE
  isScratch := it.is_scratch
  isZero := it.is_zero
  units := items m.units it.row
  rest unit := unit < 256 && it.rest.has unit

def machine (m : Kernel.Machine) : Machine where
  regCount := m.regs.size
  reg reg := register m m.regs[reg]!
  regClass number := regClass m.classes[number]!
  unitSize unit := m.regs[unit]!.unit_size
  saved := regs m.saved
  scratch := regs m.scratch
  inSet set reg := m.sets[set]!.regs.has reg
  members set := items m.members m.sets[set]!.listed
  crossMoves source target := m.cross_moves[source * m.classes.size + target]!.has
  stackMoves := m.stack_moves.has
  constantStores := m.constant_stores.has
  constantOperands := m.constant_operands
  hasOrderedParts := m.has_ordered_parts
  isBigEndian := m.is_big_endian
  upperBitsMatter := m.upper_bits_matter
  slotAlign := m.slot_align
  argumentAlign := m.argument_align
  alignedOperands := m.aligned_operands
  homeSpace := m.home_space

variable (input : Input)

def role : Nat → Role
  | 1 => .output | 2 => .earlyOutput | 4 => .temp | 8 => .input | 16 => .lateInput
  | 32 => .snapshot | 64 => .earlySnapshot | _ => .recovered

def policy (inst : Kernel.Inst) (it : Kernel.Operand) : Policy :=
  let position named := input.inputs[inst.inputs.start + named]!
  let value named := input.operands[inst.operands.start + position named]!.subject
  match it.policy with
  | .Reg => .reg | .Any => .any | .Stack => .stack | .Unread => .unread | .Undefined => .undefined
  | .Fixed => .fixed it.number | .Subset => .subset it.number | .Next => .next it.number
  | .Given => .given it.number | .Arg => .arg it.number | .Out => .out it.number
  | .Tied => .tied (position it.number) | .TiedAny => .tiedAny (position it.number)
  | .TiedEither => .tiedEither (position (it.number % 256)) (position (it.number / 256))
  | .Same => .same (value it.number)
  | .Part => .part (value 0) it.number
  | .Insert => .insert (value 0) (value 1) it.number

def operand (inst : Kernel.Inst) (it : Kernel.Operand) : Operand where
  role := role it.role
  policy := policy input inst it
  value := it.subject
  ty := ty <|
    if it.role = Kernel.TEMP then input.machine.types[it.subject]! else input.values[it.subject]!.ty

def inst (it : Kernel.Inst) : Inst where
  operands := (items input.operands it.operands).map (operand input it)
  clobbers := regs input.masks[it.clobbers]!
  isSafepoint := it.has Kernel.SAFEPOINT
  listsLive := it.has Kernel.LISTS_LIVE
  isConstant := it.has Kernel.CONSTANT
  isZero := it.has Kernel.ZERO
  isPure := it.has Kernel.PURE
  noCall := it.has Kernel.NO_CALL
  noReturn := it.has Kernel.NO_RETURN
  returnsTwice := it.has Kernel.RETURNS_TWICE

def edge (number : Nat) : Edge :=
  let it := input.edges[number]!
  ⟨number, it.target, items input.passed it.passed, it.can_split⟩

def block (it : Kernel.Block) : Block where
  first := it.insts.start
  stop := it.insts.end
  phis := items input.phis it.phis
  edges := (List.range' it.edges.start (it.edges.end - it.edges.start)).map (edge input)
  isEntry := it.is_entry

def function : Function where
  blockCount := input.blocks.size
  block number := block input input.blocks[number]!
  instCount := input.insts.size
  inst number := inst input input.insts[number]!
  valueCount := input.values.size
  ty value := ty input.values[value]!.ty
  base value := optional input.values[value]!.base

def place (it : Kernel.Place) : Place :=
  match it.area with
  | .Nowhere => .nowhere | .Reg => .reg it.index | .Constant => .constant it.index
  | .Slot => .slot .frame it.index | .Arg => .slot .incoming it.index
  | .Out => .slot .outgoing it.index | .Remake | .Unknown => .invalid

def move (it : Kernel.Move) : Move where
  origin := match it.from.area with
    | .Remake =>
      let remake := input.remakes[it.from.index]!
      .remake remake.value ((items input.remake_inputs remake.inputs).map place)
    | _ => .place (place it.from)
  target := place it.to
  size := optional it.size
  isExchange := it.is_exchange

def groups (span : Span) : List Group :=
  ((items input.moves span).splitBy fun _ next => next.is_grouped).map (·.map (move input))

def root (it : Kernel.Root) : Root :=
  if it.is_temp then .temp it.subject (place it.place)
  else .value it.subject (place it.place) (place it.base)

def allocation : Allocation where
  places number := (items input.operands input.insts[number]!.operands).map (place ·.place)
  movesBefore number := groups input input.insts[number]!.moves
  roots number := (items input.roots input.insts[number]!.roots).map root
  live number := regs input.masks[input.insts[number]!.live]!
  located number := input.insts[number]!.located
  movesOn number := groups input input.edges[number]!.moves
  labels := input.ranges.toList.map fun it =>
    ⟨input.labels[it.label]!, it.insts.start, it.insts.end, place it.place⟩
  frameSize := input.frame_size
  saved := if input.prologue.has_saved then regs input.prologue.saved else none
  frameAlign := if input.prologue.has_align then input.prologue.align else none
  outgoingSize := if input.prologue.has_outgoing then input.prologue.outgoing else none

end Spec.Decode

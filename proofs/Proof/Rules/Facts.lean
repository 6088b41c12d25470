import Proof.Input
import Kernel.Rules
/-! What the static rules establish besides `Spec.Legal`, for the proofs about the model to use.

`MachineFacts` comes from `Machine.well_formed`. `Shape` and `Knows` come from
`Definitions.well_formed`, and `Legality.legal` keeps them. -/
namespace Proof
open Kernel Spec.Decode

/-! ## The machine -/

/-- The tables agree about the register `number`. -/
structure RegFacts (m : Machine) (number : Nat) : Prop where
  class_lt : m.regs[number]!.class < m.classes.size
  allocatable_in : m.regs[number]!.allocatable_in =
    if m.allocatable.has number then m.regs[number]!.class else NONE
  is_scratch : m.regs[number]!.is_scratch = m.scratch.has number
  not_zero : ((machine m).reg number).isAllocatable ∨ ((machine m).reg number).isScratch →
    ((machine m).reg number).isZero = false
  mem_units : ∀ unit,
    unit ∈ ((machine m).reg number).units ↔ unit < 256 ∧ m.regs[number]!.units.has unit = true
  units_nodup : ((machine m).reg number).units.Nodup
  unit_exists : ∀ unit ∈ ((machine m).reg number).units,
    unit < m.regs.size ∧ 0 < (machine m).unitSize unit
  size : (((machine m).reg number).units.map (machine m).unitSize).sum =
    m.classes[m.regs[number]!.class]!.size
  rest_apart : ∀ unit ∈ ((machine m).reg number).units, ((machine m).reg number).rest unit = false
  rest_exists : ∀ unit, ((machine m).reg number).rest unit = true → unit < m.regs.size

/-- The type `ty` is one of the machine's. -/
structure TypeFacts (m : Machine) (ty : Kernel.«Type») : Prop where
  listed : m.types[ty.number]! = ty
  class_lt : ty.class < m.classes.size
  size_le : ty.size ≤ ty.move_size
  move_size_le : ty.move_size ≤ m.classes[ty.class]!.size
  class_size_le : m.classes[ty.class]!.size ≤ 4096

structure MachineFacts (m : Machine) : Prop where
  regs_le : m.regs.size ≤ 256
  classes_lt : m.classes.size < NONE
  all : ∀ reg < 256, m.all.has reg = true ↔ reg < m.regs.size
  allocatable_exists : ∀ reg, m.allocatable.has reg = true → m.all.has reg = true
  scratch_exists : ∀ reg, m.scratch.has reg = true → m.all.has reg = true
  saved_allocatable : ∀ reg, m.saved.has reg = true → m.allocatable.has reg = true
  type : ∀ number < m.types.size, TypeFacts m m.types[number]!
  reg : ∀ number < m.regs.size, RegFacts m number
  scratch_apart : ∀ number < m.regs.size, ((machine m).reg number).isAllocatable →
    ∀ unit, unit ∈ ((machine m).reg number).units ∨ ((machine m).reg number).rest unit →
    (machine m).hasUnit (machine m).scratch unit = false

/-! ## The function -/

variable (input : Input)

/-- Values and temps can have the type `ty`. -/
structure Usable (ty : Kernel.«Type») : Prop extends TypeFacts input.machine ty where
  size_pos : 0 < ty.size

/-- `value` exists, and has a usable type. -/
def HasType (value : Nat) : Prop := value < input.values.size ∧ Usable input input.values[value]!.ty

/-- The position of the input `named` among the operands of `inst`. -/
abbrev inputPosition (inst : Inst) (named : Nat) : Nat := input.inputs[inst.inputs.start + named]!

/-- The input `named` of `inst`. -/
abbrev namedInput (inst : Inst) (named : Nat) : Operand :=
  input.operands[inst.operands.start + inputPosition input inst named]!

/-- `inst` has the input `named`. -/
structure Names (inst : Inst) (named : Nat) : Prop where
  inside : inst.operands.start + inputPosition input inst named < inst.operands.end
  is_input : (namedInput input inst named).is INPUTS = true
  has_type : HasType input (namedInput input inst named).subject

/-- `it` may be tied to the input `named`. -/
def Ties (inst : Inst) (it : Operand) (named : Nat) : Prop :=
  it.is WRITES = true ∧ Names input inst named ∧ (namedInput input inst named).role = INPUT

/-- `it` names an allocatable register of its class. -/
def NamesRegister (it : Operand) : Prop :=
  it.number < input.machine.regs.size ∧
    input.machine.regs[it.number]!.allocatable_in = (typeOf input it).class

/-- What the policy of the operand `at'` of the instruction `number`, in `block`, asks of it. -/
def PolicyShape (block : Block) (number at' : Nat) : Prop :=
  let (inst, it) := (input.insts[number]!, input.operands[at']!)
  let (ty, named) := (typeOf input it, fun k => typeOf input (namedInput input inst k))
  match it.policy with
  | .Any => True
  | .Reg | .Stack | .Subset => it.is SNAPSHOTS = false
  | .Fixed => it.is SNAPSHOTS = false ∧ NamesRegister input it
  | .Next => it.is SNAPSHOTS = false ∧ inst.operands.start < at'
  | .Given => it.role = OUTPUT ∧ number = block.insts.start ∧ NamesRegister input it
  | .Tied | .TiedAny => Ties input inst it it.number
  | .TiedEither => Ties input inst it (it.number % 256) ∧ Ties input inst it (it.number / 256)
  | .Same => it.role = OUTPUT ∧ Names input inst it.number ∧ named it.number = ty
  | .Part => it.role = OUTPUT ∧ Names input inst 0 ∧ ty.traced = false ∧ (named 0).traced = false ∧
    it.number + ty.size ≤ (named 0).size
  | .Insert => it.role = OUTPUT ∧ Names input inst 0 ∧ Names input inst 1 ∧ named 0 = ty ∧
    ty.traced = false ∧ (named 1).traced = false ∧ it.number + (named 1).size ≤ ty.size
  | .Undefined => it.role = OUTPUT ∧ ty.traced = false
  | .Unread => it.role = INPUT
  | .Arg => it.role = OUTPUT ∧ number = block.insts.start ∧ block.is_entry = true
  | .Out => it.role = INPUT

/-- An operand has a role and a type. -/
structure Typed (it : Operand) : Prop where
  role : HasRole it
  usable : Usable input (typeOf input it)
  value : it.role ≠ TEMP → HasType input it.subject

/-- What an operand of a `pure` instruction may be. -/
structure PureOperand (it : Operand) : Prop where
  role : it.is OUTPUTS = true ∨ it.role = INPUT
  untraced : (typeOf input it).traced = false
  policy : it.policy ∉ [.Arg, .Out, .Given, .Unread, .Same, .Part, .Insert, .Undefined]

/-- What the marks of `inst` ask of it. -/
structure MarkShape (inst : Inst) : Prop where
  constant : inst.has CONSTANT = true → inst.has SAFEPOINT = false ∧
    inst.has RETURNS_TWICE = false ∧ inst.operands.end = inst.operands.start + 1 ∧
    input.operands[inst.operands.start]!.role = OUTPUT ∧
    input.operands[inst.operands.start]!.policy = .Reg ∧
    (typeOf input input.operands[inst.operands.start]!).traced = false
  pure : inst.has PURE = true → inst.has SAFEPOINT = false ∧ inst.has RETURNS_TWICE = false ∧
    inst.has CONSTANT = false ∧
    ∀ at', Within inst.operands at' → PureOperand input input.operands[at']!
  safepoint : inst.has SAFEPOINT = true → ∀ at', Within inst.operands at' →
    (typeOf input input.operands[at']!).traced = true →
    input.operands[at']!.role ≠ EARLY_OUTPUT ∧ input.operands[at']!.role ≠ RECOVERED
  twice : inst.has RETURNS_TWICE = true → inst.has NO_CALL = false

/-- What the marks of `inst` ask of an operand that has its bytes before that runs. -/
def MayBeInPlace (inst : Inst) (it : Operand) : Prop :=
  inst.has RETURNS_TWICE = false ∧ (inst.has SAFEPOINT = true →
    (typeOf input it).traced = false ∧ (inst.has LISTS_LIVE = true → it.policy = .Arg))

/-- An output of `inst` is tied to an input of `value`. -/
def HasTie (inst : Inst) (value : Nat) : Prop :=
  ∃ at', Within inst.operands at' ∧ input.operands[at']!.is OUTPUTS = true ∧
    input.operands[at']!.policy = .Tied ∧
    (namedInput input inst input.operands[at']!.number).subject = value

/-- The instruction `number`, which is in `block`, is well formed. -/
structure InstShape (block : Block) (number : Nat) : Prop extends
    MarkShape input input.insts[number]! where
  span : input.insts[number]!.operands.start ≤ input.insts[number]!.operands.end ∧
    input.insts[number]!.operands.end ≤ input.operands.size
  typed : ∀ at', Within input.insts[number]!.operands at' → Typed input input.operands[at']!
  policy : ∀ at', Within input.insts[number]!.operands at' → PolicyShape input block number at'
  outputs_differ : ∀ one other, input.insts[number]!.operands.start ≤ one → one < other →
    other < input.insts[number]!.operands.end →
    input.operands[one]!.is OUTPUTS = true → input.operands[other]!.is OUTPUTS = true →
    input.operands[one]!.subject ≠ input.operands[other]!.subject
  in_place : number = block.insts.start → ∀ at', Within input.insts[number]!.operands at' →
    (operand input input.insts[number]! input.operands[at']!).isInPlace (machine input.machine)
      (function input) (Spec.Decode.block input block) = true →
    MayBeInPlace input input.insts[number]! input.operands[at']!
  clobbers : input.insts[number]!.clobbers < input.masks.size ∧
    ∀ reg, input.masks[input.insts[number]!.clobbers]!.has reg = true →
      input.machine.all.has reg = true
  recovered : ∀ at', Within input.insts[number]!.operands at' →
    input.operands[at']!.role = RECOVERED →
    HasTie input input.insts[number]! input.operands[at']!.subject

/-- The spans of `block` are in order, and it has instructions. -/
structure BlockSpans (block : Block) : Prop where
  insts : block.insts.start < block.insts.end ∧ block.insts.end ≤ input.insts.size
  phis : block.phis.start ≤ block.phis.end
  edges : block.edges.start ≤ block.edges.end ∧ block.edges.end ≤ input.edges.size

/-- The phis of `block` have types, and differ. -/
structure PhiShape (block : Block) : Prop where
  typed : ∀ phi, Within block.phis phi → block.is_entry = false ∧ HasType input input.phis[phi]!
  differ : ∀ one other, block.phis.start ≤ one → one < other → other < block.phis.end →
    input.phis[one]! ≠ input.phis[other]!

/-- `edge` leads to a block, and passes a value of the right type to each phi there. -/
structure EdgeShape (edge : Edge) : Prop where
  target : edge.target < input.blocks.size ∧ input.blocks[edge.target]!.is_entry = false
  arity : edge.passed.end = edge.passed.start +
    (input.blocks[edge.target]!.phis.end - input.blocks[edge.target]!.phis.start)
  passed : ∀ k, edge.passed.start + k < edge.passed.end →
    HasType input input.passed[edge.passed.start + k]! ∧
      input.values[input.passed[edge.passed.start + k]!]!.ty =
        input.values[input.phis[input.blocks[edge.target]!.phis.start + k]!]!.ty

/-- The function is well formed. -/
structure Shape : Prop where
  small : input.insts.size + input.blocks.size < NONE
  no_clobbers : ∀ reg, input.masks[0]!.has reg = false
  spans : ∀ block < input.blocks.size, BlockSpans input input.blocks[block]!
  owned : ∀ number < input.insts.size, ∃ block < input.blocks.size,
    Within input.blocks[block]!.insts number
  inst : ∀ block < input.blocks.size, ∀ number, Within input.blocks[block]!.insts number →
    InstShape input input.blocks[block]! number
  phis : ∀ block < input.blocks.size, PhiShape input input.blocks[block]!
  edge : ∀ number < input.edges.size, EdgeShape input input.edges[number]!
  given : ∀ number < input.edges.size, ∀ at',
    Within input.insts[input.blocks[input.edges[number]!.target]!.insts.start]!.operands at' →
    input.operands[at']!.policy = .Given → input.edges[number]!.can_split = false
  base : ∀ value < input.values.size, input.values[value]!.base ≠ NONE →
    HasType input input.values[value]!.base ∧ input.values[input.values[value]!.base]!.ty.traced =
      true

/-! ## What `Definitions` knows of it -/

/-- The instruction `definer` assigns `value`, or else a phi of the block that is so far past the
last instruction does. -/
def Assigns (definer value : Nat) : Prop :=
  (definer < input.insts.size ∧ ∃ at', Within input.insts[definer]!.operands at' ∧
    input.operands[at']!.is OUTPUTS = true ∧ input.operands[at']!.subject = value) ∨
  ∃ block < input.blocks.size, definer = input.insts.size + block ∧
    ∃ phi, Within input.blocks[block]!.phis phi ∧ input.phis[phi]! = value

/-- `definer` is the instruction of a constant. -/
def IsConstantAt (definer : Nat) : Prop :=
  definer < input.insts.size ∧ input.insts[definer]!.has CONSTANT = true

/-- All that `it` says of `value` is true. -/
structure Describes (value : Nat) (it : Definition) : Prop where
  size : it.size ≠ 0 → it.size = input.values[value]!.ty.size ∧ HasType input value
  definer : it.definer ≠ NONE → Assigns input it.definer value ∧ it.size ≠ 0
  reassigned : it.is_reassigned = true →
    it.definer ≠ NONE ∧ ∃ other, other ≠ it.definer ∧ Assigns input other value
  constant : it.is_constant = true → IsConstantAt input it.definer ∧ it.is_reassigned = false
  remade : it.is_remade = true → it.definer < input.insts.size ∧ it.is_reassigned = false ∧
    input.insts[it.definer]!.has PURE = true ∧
    ∀ at', Within input.insts[it.definer]!.operands at' → input.operands[at']!.is OUTPUTS = true →
      input.operands[at']!.subject = value

/-- `it` has taken in an assignment by `definer`. -/
structure Noted (definer : Nat) (it : Definition) : Prop where
  defined : it.definer ≠ NONE
  alone : it.is_reassigned = false → it.definer = definer
  constant : IsConstantAt input definer → it.is_constant = true

/-- `summary` is that of the operands in `span`. -/
structure Summarises (span : Span) (summary : Summary) : Prop where
  roles : ∀ roles, summary.roles &&& roles ≠ 0 ↔
    ∃ at', Within span at' ∧ input.operands[at']!.is roles = true
  writes : ∀ one other, span.start ≤ one → one < other → other < span.end →
    input.operands[one]!.is WRITES = true → input.operands[other]!.is WRITES = true →
    summary.has_several_writes = true
  renames : summary.renames = true ↔ ∃ at', Within span at' ∧
    input.operands[at']!.is_renaming = true
  outgoing : summary.passes_outgoing = true ↔ ∃ at', Within span at' ∧
    input.operands[at']!.policy = .Out

/-- The first `count` instructions that have `mark`. -/
def marked (mark count : Nat) : List Nat := (List.range count).filter (input.insts[·]!.has mark)

/-- What `known` says of the values. -/
structure KnowsValues (values : Array Definition) : Prop where
  size : values.size = input.values.size
  describes : ∀ value < input.values.size, Describes input value values[value]!

/-- `sources` has the start of each value's chain of copies. -/
def KnowsSources (sources : Array Nat) : Prop :=
  sources.size = input.values.size ∧ ∀ value < input.values.size,
    (function input).source value = sources[value]! ∧
      (function input).copied sources[value]! = none ∧
      input.values[sources[value]!]!.ty = input.values[value]!.ty

structure Knows (known : Definitions) : Prop where
  values : KnowsValues input known.values
  noted : ∀ definer value, Assigns input definer value → Noted input definer known.values[value]!
  sources : KnowsSources input known.sources
  block : ∀ block < input.blocks.size, ∀ number, Within input.blocks[block]!.insts number →
    known.insts[number]!.block = block
  summary : ∀ number < input.insts.size,
    Summarises input input.insts[number]!.operands known.insts[number]!
  given : ∀ block < input.blocks.size, ∀ at',
    Within input.insts[input.blocks[block]!.insts.start]!.operands at' →
    input.operands[at']!.policy = .Given → known.starts_with_given[block]! = true
  destroyed : ∀ number < input.insts.size, ∀ unit < 256,
    known.destroyed[input.insts[number]!.clobbers]!.has unit =
      (machine input.machine).clobbersUnit ((function input).inst number).clobbers unit
  twice : known.twice.toList = marked input RETURNS_TWICE input.insts.size
  constants : known.constants.toList = marked input CONSTANT input.insts.size
  keeps_outgoing : known.keeps_outgoing = true ↔ marked input NO_CALL input.insts.size ≠ []
  has_safepoints : known.has_safepoints = true ↔ marked input SAFEPOINT input.insts.size ≠ []
  incoming : known.incoming_size ≠ 0 → (function input).Reaches .arg known.incoming_size
  outgoing : known.outgoing_size ≠ 0 → (function input).Reaches .out known.outgoing_size

/-- Everything that is known of a function before its allocation is looked at. -/
structure Facts (known : Definitions) : Prop where
  machine : MachineFacts input.machine
  shape : Shape input
  knows : Knows input known

/-! ## The allocation -/

/-- A label's range names a value, and lies in one block. -/
structure LabelShape (range : LabelRange) : Prop where
  value : HasType input input.labels[range.label]!
  block : ∃ block < input.blocks.size, input.blocks[block]!.insts.start ≤ range.insts.start ∧
    range.insts.start < range.insts.end ∧ range.insts.end ≤ input.blocks[block]!.insts.end

/-- What `Legality.legal` establishes, with the `Definitions` that it leaves. -/
structure Accepted (known : Definitions) : Prop extends Facts input known where
  legal : Spec.Legal (Spec.Decode.machine input.machine) (function input) (allocation input)
  /-- Even of an edge that no block has. -/
  edge_moves : ∀ number < input.edges.size, ∀ group ∈ (allocation input).movesOn number,
    Spec.GroupLegal (Spec.Decode.machine input.machine) (function input) (allocation input) group
  root : ∀ number < input.insts.size, ∀ at', Within input.insts[number]!.roots at' →
    input.roots[at']!.is_temp = false → HasType input input.roots[at']!.subject
  label : ∀ number < input.ranges.size, LabelShape input input.ranges[number]!

/-- What the rules need of `Cells`: two slots that share a byte share a cell. -/
def SlotsShareCells (cells : Cells) : Prop :=
  ∀ (one other : Place) size otherSize first second,
    one.is_memory = true → other.is_memory = true →
    cells.extent input one size = some first → cells.extent input other otherSize = some second →
    (machine input.machine).Disturbs (place one) size (place other) otherSize →
    ∃ i < first.len, ∃ j < second.len, ∀ cell ∈ cells.cell first i, ∀ same ∈ cells.cell second j,
      cell = same

end Proof

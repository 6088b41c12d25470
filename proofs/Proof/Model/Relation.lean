import Proof.Model.Emit
import Spec.Correct
/-! The simulation relation between the cell machine, the machine of bytes and the source.

A cell of a register or slot holds no more than the machine has there. A cell of a value holds just
what the source has. So a read that finds the one in the other finds the source's bytes. -/
namespace Proof
open Kernel hiding place
open Spec.Decode
open Spec (Address Row Store Choice)
open Spec.Source (Values)

/-- What a cell holds. A collector needs all of a pointer to move it, so each of its cells has
that. -/
inductive Payload
  | plain (view : Row)
  | pointer (ty : Spec.Ty) (whole : Row) (index : Nat)

def Payload.IsPlain : Payload → Prop
  | .plain _ => True
  | .pointer .. => False

/-- What the collector of `choice` does to a cell. -/
def relocate (choice : Choice) : Option Payload → Option Payload
  | some (.pointer ty whole index) => some (.pointer ty (choice.relocate ty whole) index)
  | held => held

/-! ## Where the ghosts are -/

section
variable (input : Input) (known : Definitions) (model : Model)

/-- How many cells the values of those operands from `start` up to `stop` have that pass `test`. -/
def cellsOf (test : Operand → Bool) (start stop : Nat) : Nat :=
  (((items input.operands ⟨start, stop⟩).filter test).map (model.values[·.subject]!.len)).sum

/-- What `Model.is_remade` returns. -/
def IsRemade (value : Nat) : Prop :=
  value < model.pure_inputs.size ∧ model.pure_inputs[value]! ≠ NONE

/-- The operands of the instruction that assigns `value`. -/
abbrev definerOperands (value : Nat) : Span := input.insts[known.values[value]!.definer]!.operands

/-- The first ghost of the operand `at'` of the instruction that assigns the remade `value`. -/
def inputGhost (value at' : Nat) : Nat := model.pure_inputs[value]! +
  cellsOf input model (·.role == INPUT) (definerOperands input known value).start at'

/-- What `Model.add_cells` establishes. -/
structure GhostLayout (g : Grain) : Prop where
  storage_end : model.program.storage_end = model.cells.memory.end
  values_size : model.values.size = input.values.size
  value : ∀ value < input.values.size,
    g.Measures input.values[value]!.ty.size model.values[value]!.len ∧
      model.cells.memory.end + g.lanes ≤ model.values[value]!.first ∧
      model.values[value]!.first + model.values[value]!.len ≤ model.callers
  values_apart : ∀ one other, one < other → other < input.values.size →
    model.values[one]!.first + model.values[one]!.len ≤ model.values[other]!.first
  remade : ∀ value, IsRemade model value →
    value < input.values.size ∧ known.values[value]!.is_remade = true ∧
      inputGhost input known model value (definerOperands input known value).end ≤ model.callers ∧
      ∀ other < input.values.size,
        model.values[other]!.first + model.values[other]!.len ≤ model.pure_inputs[value]!
  remade_apart : ∀ one other, one < other → IsRemade model one → IsRemade model other →
    inputGhost input known model one (definerOperands input known one).end ≤
      model.pure_inputs[other]!
  callers : model.cells.memory.end + g.lanes ≤ model.callers ∧ model.callers ≤ model.declared ∧
    (model.owed.meets model.cells.tracked = true →
      model.callers + model.cells.memory.start ≤ model.declared)
  declared : model.declared + (model.cells.memory.end - model.cells.memory.start) ≤
    model.program.snapshots.start
  snapshots : model.program.snapshots.start ≤ model.program.snapshots.end ∧
    model.program.snapshots.end = model.cells.count ∧ model.cells.count < LISTED
  owed : ∀ unit < 256, model.owed.has unit = true ↔ ∃ restored ∈ (allocation input).saved,
    (machine input.machine).hasUnit (machine input.machine).saved unit = true ∧
      (machine input.machine).hasUnit restored unit = false
  reached : ∀ unit, model.cells.reached.has unit = true → model.owed.has unit = true →
    model.cells.tracked.has unit = true
  scratch : ∀ unit < 256,
    model.scratch.has unit = (machine input.machine).hasUnit (machine input.machine).scratch unit
  has_scratch : model.has_scratch = model.scratch.meets model.cells.tracked

end

/-- All that is fixed while a function is lowered and run. -/
structure Setting where
  input : Input
  known : Definitions
  /-- The model as `add_cells` leaves it. -/
  base : Model
  g : Grain
  bytes : List Address
  meaning : Spec.Meaning (machine input.machine)
  caller : Address → UInt8
  entry : Nat
  kept : Nat → Kept
  accepted : Accepted input known
  layout : Layout input base.cells g bytes
  ghosts : GhostLayout input known base g

namespace Setting
variable (c : Setting)

abbrev m : Spec.Machine := machine c.input.machine
abbrev f : Spec.Function := function c.input
abbrev a : Spec.Allocation := allocation c.input
abbrev cells : Cells := c.base.cells

/-- The cell machine. -/
abbrev w : CellMachine Payload := ⟨c.cells.memory.end, c.kept, Payload.IsPlain⟩

/-- `model` has the cells of `base`. -/
structure Fits (model : Model) : Prop where
  cells : model.cells = c.base.cells
  values : model.values = c.base.values
  pure_inputs : model.pure_inputs = c.base.pure_inputs
  callers : model.callers = c.base.callers
  declared : model.declared = c.base.declared
  owed : model.owed = c.base.owed
  scratch : model.scratch = c.base.scratch
  has_scratch : model.has_scratch = c.base.has_scratch

/-! ## The relation -/

/-- What the cell `index` of a place or a value stands for, if that has the bytes `row`. -/
abbrev view (row : Row) (index : Nat) : Row := c.g.view c.meaning.extension row index

/-- The bytes that a cell says its granule has. -/
def bytesOf : Option Payload → Row
  | none => blank
  | some (.plain view) => view
  | some (.pointer _ whole index) => c.view whole index

/-- All the bytes that have cells. -/
def rowOf (store : Store) : Row := fun k => c.bytes[k]?.bind store

/-- The model takes it that `cell`, of a scratch register or the outgoing area, holds nothing. -/
def IsExpired (holdsScratch : Bool) (outgoing : Array Extent) (cell : Nat) : Prop :=
  (holdsScratch = false ∧ ∃ unit byte,
    Touches c.g c.bytes cell (.reg unit byte) ∧ c.m.hasUnit c.m.scratch unit = true) ∨
  (∃ offset, Touches c.g c.bytes cell (.memory .outgoing offset)) ∧
    ∀ extent ∈ outgoing, ∀ i < extent.len, c.cells.get extent i ≠ cell

/-- The cells of registers and memory say nothing that is not so. -/
structure Stored (holdsScratch : Bool) (outgoing : Array Extent) (σ : Contents Payload)
    (store : Store) : Prop where
  covers : ∀ cell < c.cells.memory.end, (c.view (c.rowOf store) cell).Covers (c.bytesOf (σ cell))
  expired : ∀ cell, c.IsExpired holdsScratch outgoing cell → c.bytesOf (σ cell) = blank
  untracked : ∀ unit < 256, c.base.owed.has unit = true → c.cells.tracked.has unit = false →
    ∀ byte, store (.reg unit byte) = some (c.caller (.reg unit byte))

/-- `held` is the cell `index` of a value that has the type `ty` and the bytes `row`. -/
def IsCell (ty : Spec.Ty) (row : Row) (index : Nat) (held : Option Payload) : Prop :=
  if ty.isTraced then held = some (.pointer ty row index)
  else c.w.Plain held ∧ c.bytesOf held = c.view row index

/-- The `len` cells from `first` on are those of such a value. -/
structure Holds (σ : Contents Payload) (first len : Nat) (ty : Spec.Ty) (row : Row) : Prop where
  short : ∀ i, ty.size ≤ i → row i = none
  cell : ∀ i < len, c.IsCell ty row i (σ (first + i))

/-- The ghosts of the remade `value` have the inputs of its instruction, as they are in `old`. -/
def HoldsInputs (σ : Contents Payload) (value : Nat) (old : Values) : Prop :=
  ∀ at', Within (definerOperands c.input c.known value) at' → c.input.operands[at']!.role = INPUT →
    c.Holds σ (inputGhost c.input c.known c.base value at')
      c.base.values[c.input.operands[at']!.subject]!.len
      (c.f.ty c.input.operands[at']!.subject) (old c.input.operands[at']!.subject)

/-- The ghost of what the caller left in `cell`. No return needs the lane of an extension, and a
slow path could not keep it alone, so that says nothing. -/
def callers (cell : Nat) : Option Payload :=
  some <| .plain <| if cell % c.g.lanes = 0 then c.view (c.rowOf (c.caller ·)) cell else blank

/-- What the cells after those of memory hold, short of the staging ghosts. -/
structure Remembers (σ : Contents Payload) (values : Values) (snapshots : Contents Payload) :
    Prop where
  zero : ∀ lane < c.g.lanes,
    σ (c.cells.memory.end + lane) = some (.plain (c.view (fun _ => some 0) lane))
  value : ∀ value < c.input.values.size,
    c.Holds σ c.base.values[value]!.first c.base.values[value]!.len (c.f.ty value) (values value)
  constant : ∀ value, c.f.IsConstant value → values value = c.meaning.constantRow c.f value
  remade : ∀ value, IsRemade c.base value → ∃ old, c.HoldsInputs σ value old ∧
    (c.meaning.pure c.known.values[value]!.definer
      (Spec.Source.inputs (c.f.inst c.known.values[value]!.definer) old) value).Covers
      (values value)
  callers : ∀ cell unit byte, Touches c.g c.bytes cell (.reg unit byte) →
    c.base.owed.has unit = true → σ (c.base.callers + cell) = c.callers cell
  declared : ∀ cell offset, Touches c.g c.bytes cell (.memory .incoming offset) →
    σ (c.base.declared + (cell - c.cells.memory.start)) ≠ none → c.f.Declares c.entry offset
  snapshots : ∀ cell, Within c.base.program.snapshots cell → σ cell = snapshots cell

/-- Each event of `state` is right, by the `early` and `late` values of `seen`. -/
def Logs (seen : Spec.Source.State) (state : Spec.Allocated.State) : Prop :=
  ∀ event ∈ state.log, event.IsRight c.m c.f c.a c.entry c.caller seen

/-- The simulation relation, at the point that `model` has come to. -/
structure Related (model : Model) (σ : Contents Payload) (values : Values)
    (snapshots : Contents Payload) (seen : Spec.Source.State) (state : Spec.Allocated.State) :
    Prop where
  stored : c.Stored model.holds_scratch model.outgoing σ state.store
  remembers : c.Remembers σ values snapshots
  logs : c.Logs seen state

/-- The staging ghosts, from the first on. -/
def staged (σ : Contents Payload) : Contents Payload := fun k => σ (c.cells.count + k)

/-- Where the output `at'` of the instruction `number` is among the staging ghosts. -/
abbrev stagedAt (number at' : Nat) : Nat :=
  cellsOf c.input c.base (·.is OUTPUTS) c.input.insts[number]!.operands.start at'

/-- The staging ghosts `γ` have what the instruction `number` gives its output `at'`. -/
def IsStaged (number : Nat) (choice : Choice) (values : Values) (γ : Contents Payload) (at' : Nat) :
    Prop :=
  c.Holds γ (c.stagedAt number at') c.base.values[c.input.operands[at']!.subject]!.len
    (c.f.ty c.input.operands[at']!.subject) (Spec.Source.result c.f c.meaning number choice values
      (operand c.input c.input.insts[number]! c.input.operands[at']!))

/-- A `pure` instruction that runs has read its inputs. -/
def HasInputs (number : Nat) (values : Values) (inputs : Nat → Row) : Prop :=
  (c.f.inst number).isPure = true → (∃ place ∈ c.a.places number, place ≠ .nowhere) →
    ∀ k, (inputs k).Covers (Spec.Source.inputs (c.f.inst number) values k)

/-- What `begin` leaves for `finish`. An instruction that returns twice needs none of it. -/
def Begun (number : Nat) (choice : Choice) (values : Values) (inputs : Nat → Row)
    (γ : Contents Payload) : Prop :=
  (c.f.inst number).returnsTwice = false → c.HasInputs number values inputs ∧
    ∀ at', Within c.input.insts[number]!.operands at' →
      c.input.operands[at']!.role = EARLY_OUTPUT → c.IsStaged number choice values γ at'

variable {c} in
theorem Fits.extends {model new : Model} (fits : c.Fits model) (extends' : Extends model new) :
    c.Fits new := by
  obtain ⟨_, _, _, _, _, _, rfl⟩ := extends'.same
  exact { fits with }

end Setting
end Proof

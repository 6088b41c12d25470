import Proof.Model.Relation
/-! What the lowering of a read, of moves and of each half of an instruction guarantees. -/
namespace Proof.Setting
open Kernel hiding place
open Spec.Decode Spec.Allocated
open Spec (Choice Position)

variable (c : Setting)

/-- What the rules say of any `place` that is read or written, and has `size` bytes if it is a
slot. -/
def InBounds (size : Nat) : Spec.Place → Prop
  | .slot .frame offset => offset + size ≤ c.a.frameSize
  | .slot .outgoing offset => c.f.Reaches .out (offset + size)
  | .constant value => c.f.IsConstant value
  | _ => True

/-- The event of touching `place` is right. -/
def MayTouch (place : Spec.Place) (size : Nat) (isWritten : Bool) : Prop :=
  ∀ area offset seen, place = .slot area offset →
    (Event.slot area offset size isWritten).IsRight c.m c.f c.a c.entry c.caller seen

/-- `extent` is a row of ghosts, or the cells of a value, for `size` bytes. -/
structure AreGhosts (extent : Extent) (size : Nat) : Prop where
  measures : c.g.Measures size extent.len
  low : c.cells.memory.end ≤ extent.first
  high : extent.first + extent.len < LISTED

/-- The machine's `start`, from the reads of the operands on. -/
def begin (here : Position) (choice : Choice) (state : State) : State :=
  let (number, inst) := (here.inst, c.f.inst here.inst)
  let state :=
    { state with inputs := fetchInputs c.f c.meaning state.store (c.a.operands c.f number) }
  let state := readOperands c.f c.a c.meaning number (!·.isWrite) false state
  let state := writeOperands c.f c.a c.meaning here choice Spec.Role.isEarlyWrite state
  let state := state.expire c.m inst.noCall
  let state := if isLeftOut c.f c.a number then state else state.clobber c.m inst.clobbers
  let state := if inst.isCall then state.note .call else state
  if !inst.isSafepoint then state
  else collect c.f c.a c.meaning number choice <|
    if inst.listsLive then state.change (slowPath c.f c.a c.caller c.m number) else state

/-- The argument `starts_entry` of the instruction at `here`. -/
def startsEntry (here : Position) : Bool :=
  (c.f.block here.block).isEntry && here.inst = (c.f.block here.block).first

/-- Nothing is in a scratch register, nor in the outgoing area unless that is kept. -/
def HasExpired (keepsOutgoing : Bool) (model : Model) : Prop :=
  model.holds_scratch = false ∧ (keepsOutgoing = false → model.outgoing = #[])

/-- A read is a list of `Read` steps. Whenever those would find their values, so does the
machine. -/
def LowersRead : Prop :=
  ∀ (model : Model) value (it : Kernel.«Type») at' size why, c.Fits model →
    c.AreGhosts value it.size → c.InBounds size (place at') →
    wp (model.read c.input value it at' size why) fun new => ∃ reads, Emits model new reads ∧
      (∀ step ∈ reads, step.kind = .Read ∧ ∃ i < value.len, step.cell = value.first + i) ∧
      c.MayTouch (place at') size false ∧
      ∀ holdsScratch outgoing σ store values snapshots row, c.Stored holdsScratch outgoing σ store →
        c.Remembers σ values snapshots → c.Holds σ value.first value.len (ty it) row →
        (∀ step ∈ reads, Has (σ step.source) (σ step.cell)) →
        (Spec.fetch c.meaning c.f store (place at') size (ty it)).Covers row

/-- The steps from `model` to `new` do what `change` does to the machine, and nothing to the
source. -/
def Simulates (model new : Model) (change : State → State) : Prop :=
  Extends model new ∧ ∀ σ values snapshots seen state,
    c.Related model σ values snapshots seen state →
    c.w.Leads (emitted model new) σ (c.Related new · values snapshots seen (change state))

def LowersMoves : Prop :=
  ∀ (model : Model) span, c.Fits model →
    (∀ group ∈ groups c.input span, Spec.GroupLegal c.m c.f c.a group) →
    wp (model.moves c.input c.known span) fun new =>
      c.Simulates model new (moves c.f c.meaning (groups c.input span))

def LowersExpire : Prop :=
  ∀ (model : Model) site keepsOutgoing, c.Fits model → wp (model.expire site keepsOutgoing)
    fun new => c.Simulates model new (·.expire c.m keepsOutgoing) ∧ HasExpired keepsOutgoing new

def LowersDestroyUnits : Prop :=
  ∀ (model : Model) units why (isLost : Nat → Bool), c.Fits model →
    (∀ unit < 256, isLost unit = true → units.has unit = true) →
    wp (model.destroy_units units why) fun new =>
      c.Simulates model new (·.change (·.destroyUnits isLost))

/-- What the instruction `number` does to a snapshot. -/
def age (number : Nat) (choice : Choice) (snapshots : Contents Payload) : Contents Payload :=
  fun cell => if (c.f.inst number).isSafepoint then relocate choice (snapshots cell)
    else snapshots cell

/-- `begin` also shows that the late reads of a first return will be right. -/
def LowersBegin : Prop :=
  ∀ (model : Model) (here : Position), c.Fits model →
    wp (model.begin c.input c.known here.inst (c.startsEntry here)) fun new =>
      Extends model new ∧ HasExpired (c.f.inst here.inst).noCall new ∧
      ((c.f.inst here.inst).isSafepoint = true → ∃ step ∈ emitted model new, step.kind = .Collect) ∧
      ∀ choice σ snapshots seen state, seen.late = Spec.Source.collect c.f here choice seen.early →
        c.Related model σ seen.early snapshots seen state →
        c.w.Leads (emitted model new) σ fun σ' =>
          c.Related new σ' seen.late (c.age here.inst choice snapshots) seen
            (c.begin here choice state) ∧
          c.Begun here.inst choice seen.late (c.begin here choice state).inputs (c.staged σ') ∧
          (c.Logs seen (finish c.f c.a c.meaning here choice true (c.begin here choice state)) →
            c.Logs seen (finish c.f c.a c.meaning here choice false (c.begin here choice state)))

/-- The source's values after the instruction `number`. -/
def assigned (number : Nat) (choice : Choice) (values : Spec.Source.Values) : Spec.Source.Values :=
  fun value => match (c.f.inst number).output value with
    | some output => Spec.Source.result c.f c.meaning number choice values output
    | none => values value

/-- A first return differs from a second only in its log. -/
def LowersFinish : Prop :=
  ∀ (model : Model) (here : Position), c.Fits model → HasExpired (c.f.inst here.inst).noCall model →
    wp (model.finish c.input c.known here.inst (c.startsEntry here)) fun new =>
      Extends model new ∧ HasExpired (c.f.inst here.inst).noCall new ∧
      ∀ choice σ values snapshots seen state, c.Related model σ values snapshots seen state →
        c.Begun here.inst choice values state.inputs (c.staged σ) →
        c.w.Leads (emitted model new) σ
          (c.Related new · (c.assigned here.inst choice values) snapshots
          seen (finish c.f c.a c.meaning here choice true state))

end Proof.Setting

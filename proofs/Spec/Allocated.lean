import Spec.Bytes
/-! The allocated function, over registers and memory. Values play no part in what it does: they
only tag what it logs. -/
namespace Spec.Allocated

inductive Event
  /-- An operand is read, before the collector has run or after. -/
  | operand (value : Nat) (isLate : Bool) (found : Row)
  /-- So is a root, or the base of one. -/
  | root (value : Nat) (isLate : Bool) (found : Row)
  | label (value : Nat) (found : Row)
  | slot (area : Area) (offset size : Nat) (isWritten : Bool)
  | call
  | returned (store : Store)

structure State where
  store : Store
  /-- What has happened since the moves before the latest instruction, the newest first. -/
  log : List Event
  /-- What that instruction has read as each of its inputs. -/
  inputs : Nat → Row

variable {m : Machine} (f : Function) (a : Allocation) (meaning : Meaning m)
  (caller : Address → UInt8)

namespace State

def note (state : State) (event : Event) : State := { state with log := event :: state.log }

def change (state : State) (how : Store → Store) : State := { state with store := how state.store }

def touch (state : State) (place : Place) (size : Nat) (isWritten : Bool) : State :=
  match place with
  | .slot area offset => state.note (.slot area offset size isWritten)
  | _ => state

def read (state : State) (place : Place) (room : Nat) (ty : Ty) (event : Row → Event) : State :=
  (state.touch place room false).note (event (fetch meaning f state.store place room ty))

def write (state : State) (write : Write) : State :=
  (state.touch write.place write.room true).change (write.apply meaning)

def clobber (m : Machine) (state : State) (regs : List Nat) : State :=
  state.change (·.destroyUnits (m.clobbersUnit regs))

/-- Every instruction destroys the scratch registers, and most the outgoing area. -/
def expire (m : Machine) (state : State) (keepsOutgoing : Bool) : State :=
  state.change fun store => store.destroy fun
    | .reg unit _ => m.hasUnit m.scratch unit
    | .memory area _ => area = .outgoing && !keepsOutgoing

end State

/-- What each of `operands` that is an input finds, by its position. -/
def fetchInputs (store : Store) (operands : List (Operand × Place)) : Nat → Row := fun k =>
  match operands[k]? with
  | some (operand, place) =>
    if operand.role = .input then fetch meaning f store place operand.slotSize operand.ty
    else fun _ => none
  | none => fun _ => none

/-! ## Moves -/

/-- Makes one move of a group. It reads `before`, which is the store as the group began. -/
def move (before : Store) (state : State) (step : Move) : State :=
  match step.origin with
  | .place (.constant value) =>
    let ty := f.ty value
    let runs := if step.target matches .reg _ then f.definer value else none
    let state := state.clobber m ((runs.map (f.inst · |>.clobbers)).getD [])
    state.write meaning ⟨step.target, step.size.getD 0, ty.size, ty.regClass, true,
      meaning.constantRow f value⟩
  | .place source =>
    let size := m.moveSize source step.target step.size
    let regClass := match step.target with | .reg reg => (m.reg reg).regClass | _ => 0
    (state.touch source size false).write meaning
      ⟨step.target, size, size, regClass, true, load meaning f before source size⟩
  | .remake value inputs =>
    let (ty, number) := (f.ty value, (f.definer value).getD 0)
    let (inst, operands) := (f.inst number, remade (f.inst number).operands step.target inputs)
    let state := operands.foldl (init := state) fun state (operand, place) =>
      if operand.role = .input then state.touch place operand.ty.size false else state
    (state.clobber m inst.clobbers).write meaning
      ⟨step.target, ty.size, ty.size, ty.regClass, !m.clobbersPlace inst.clobbers step.target,
        meaning.pure number (fetchInputs f meaning before operands) value⟩

def moves (groups : List Group) (state : State) : State :=
  groups.foldl (fun state group => group.foldl (move f meaning state.store) state) state

/-! ## The parts of an instruction -/

/-- Whatever leads to a `given` output has put it in its register before the block begins. -/
def arrive (m : Machine) (here : Position) (state : State) : State :=
  state.change fun store => store.destroyUnits fun unit =>
    here.inst = (f.block here.block).first && (a.operands f here.inst).any fun
      | ({ policy := .given _, .. }, .reg reg) => unit ∈ (m.reg reg).units || (m.reg reg).rest unit
      | _ => false

def readLabels (inst : Nat) (state : State) : State :=
  a.labels.foldl (init := state) fun state { value, first, stop, place } =>
    if first ≤ inst ∧ inst < stop then
      state.read f meaning place (f.ty value).size (f.ty value) (.label value)
    else state

def readOperands (inst : Nat) (roles : Role → Bool) (isLate : Bool) (state : State) : State :=
  (a.operands f inst).foldl (init := state) fun state (operand, place) =>
    if roles operand.role && place ≠ .nowhere then
      state.read f meaning place operand.slotSize operand.ty (.operand operand.value isLate)
    else state

def writeOperands (here : Position) (choice : Choice) (roles : Role → Bool) (state : State) :
    State :=
  let (inst, block) := (f.inst here.inst, f.block here.block)
  (a.operands f here.inst).foldl (init := state) fun state (operand, place) =>
    if !roles operand.role then state
    else if operand.role = .temp then
      match place with
      | .reg reg => state.clobber m [reg]
      | _ => (state.touch place operand.slotSize true).change
        (·.destroy (· ∈ m.addresses place operand.slotSize))
    else
      let isInPlace :=
        block.isEntry && here.inst = block.first || operand.policy matches .given _
      state.write meaning {
        place, room := operand.slotSize, size := operand.ty.size, regClass := operand.ty.regClass
        isComputed := !isInPlace && !m.clobbersPlace inst.clobbers place
        bytes :=
          if inst.isConstant then meaning.constantRow f operand.value
          else if inst.isPure then meaning.pure here.inst state.inputs operand.value
          else fun i => choice.result operand.value i }

/-- A `pure` instruction that has no places, and a constant that stays at `#vN`, do not run. -/
def isLeftOut (inst : Nat) : Bool :=
  (f.inst inst).isPure && (a.places inst).all (· = .nowhere) ||
    (f.inst inst).isConstant && (a.places inst).all (· matches .constant _)

/-- The slow path of a `live` safepoint keeps the listed registers, the `early` outputs, and the
caller's bytes in a saved register. -/
def slowPath (m : Machine) (inst : Nat) (store : Store) : Store :=
  let early := (a.operands f inst).filterMap fun
    | ({ role := .earlyOutput, .. }, .reg reg) => some reg
    | _ => none
  store.destroy fun
    | address@(.reg unit _) => !m.hasUnit (a.live inst ++ early) unit &&
      !(m.hasUnit m.saved unit && store address = caller address)
    | _ => false

def readBases (inst : Nat) (isLate : Bool) (state : State) : State :=
  (a.roots inst).foldl (init := state) fun
    | state, .value value _ place => match f.base value with
      | some base => state.read f meaning place (f.ty base).size (f.ty base) (.root base isLate)
      | none => state
    | state, _ => state

/-- The collector reads the roots and their bases, and rewrites the roots. Every other copy of a
pointer keeps its old bytes. -/
def collect (inst : Nat) (choice : Choice) (state : State) : State :=
  let before := state.store
  let roots := (a.roots inst).filterMap fun
    | .value value place _ => some (value, f.ty value, place)
    | _ => none
  let state := roots.foldl (init := state) fun state (value, ty, place) =>
    state.read f meaning place ty.size ty (.root value false)
  let state := readBases f a meaning inst false state
  let state := roots.foldl (init := state) fun state (_, ty, place) =>
    state.write meaning ⟨place, ty.size, ty.size, ty.regClass, false,
      choice.relocate ty (fetch meaning f before place ty.size ty)⟩
  readBases f a meaning inst true state

/-! ## The whole -/

/-- The moves before an instruction, and its steps as far as the collector. Whatever it reads must
be in place before it writes anything; that an early write spares the inputs is a rule of `Legal`. -/
def start (here : Position) (choice : Choice) (state : State) : State :=
  let (number, inst) := (here.inst, f.inst here.inst)
  let state := moves f meaning (a.movesBefore number) (arrive f a m here { state with log := [] })
  let state := readLabels f a meaning number state
  let state := { state with inputs := fetchInputs f meaning state.store (a.operands f number) }
  let state := readOperands f a meaning number (!·.isWrite) false state
  let state := writeOperands f a meaning here choice Role.isEarlyWrite state
  let state := state.expire m inst.noCall
  let state := if isLeftOut f a number then state else state.clobber m inst.clobbers
  let state := if inst.isCall then state.note .call else state
  if !inst.isSafepoint then state
  else collect f a meaning number choice <|
    if inst.listsLive then state.change (slowPath f a caller m number) else state

/-- The other outputs, and the late reads. Each return of an instruction that returns twice writes
all its outputs. -/
def finish (here : Position) (choice : Choice) (isAgain : Bool) (state : State) : State :=
  let roles := if (f.inst here.inst).returnsTwice then Role.isOutput else (· = .output)
  let state := writeOperands f a meaning here choice roles state
  if isAgain then state else readOperands f a meaning here.inst Role.isLateRead true state

def semantics : Semantics State where
  start := start f a meaning caller
  finish := finish f a meaning
  age _ _ state := state
  resume remembered present := present.change fun store => fun
    | address@(.reg ..) => remembered.store address
    | address => store address
  cross edge state :=
    if (a.movesOn edge.number).isEmpty then state
    else (moves f meaning (a.movesOn edge.number) state).expire m false
  leave here state :=
    if (f.inst here.inst).noReturn then state else state.note (.returned state.store)

def run (entry : Nat) (choices : List Choice) : Run State :=
  (semantics f a meaning caller).run f entry ⟨(caller ·), [], fun _ _ => none⟩ choices

end Spec.Allocated

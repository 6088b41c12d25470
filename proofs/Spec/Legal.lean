import Spec.Bytes
/-! The rules that need no run of the function. They hold in unreachable blocks too, and each has
the name that `docs/checker.md` gives it. -/
namespace Spec

variable (m : Machine) (f : Function) (a : Allocation)

/-! ## Places -/

def Machine.IsRegisterFor (ty : Ty) (reg : Nat) : Prop :=
  reg < m.regCount ∧ (m.reg reg).isAllocatable ∧ (m.reg reg).regClass = ty.regClass

/-- `slot_fits`: a slot is inside its area, and aligned. -/
def SlotFits (size : Nat) : Place → Prop
  | .slot .frame offset => offset + size ≤ a.frameSize ∧ min size m.slotAlign ∣ offset
  | .slot .incoming offset => f.Reaches .arg (offset + size) ∧ min size m.argumentAlign ∣ offset
  | .slot .outgoing offset => f.Reaches .out (offset + size) ∧ min size m.argumentAlign ∣ offset
  | _ => True

def Function.IsConstant (value : Nat) : Prop :=
  ∃ number ∈ f.definer value, (f.inst number).isConstant

/-- What the policy `any` allows. `names_constant` is the last case. -/
def AnyAllows (ty : Ty) (mayBeConstant : Bool) : Place → Prop
  | .reg reg => m.IsRegisterFor ty reg
  | .slot area offset =>
    area ≠ .outgoing ∧ (m.regClass ty.regClass).isMovable ∧
      SlotFits m f a ty.size (.slot area offset) ∧
      (m.alignedOperands → area = .frame → ty.size ∣ offset ∧ ∀ align ∈ a.frameAlign, ty.size ≤ align)
  | .constant value => mayBeConstant ∧ f.IsConstant value ∧ ty.size ≤ (f.ty value).size
  | _ => False

/-- A write to `size` bytes of `place` may change one of the `otherSize` bytes of `other`. -/
def Machine.Disturbs (place : Place) (size : Nat) (other : Place) (otherSize : Nat) : Prop :=
  ∃ address ∈ m.addresses other otherSize, address ∈ m.addresses place size ∨ m.inRest place address

/-! ## Operands -/

/-- The positions of the inputs that a policy allows a tie to. -/
def Policy.ties : Policy → List Nat
  | .tied input | .tiedAny input => [input]
  | .tiedEither first second => [first, second]
  | _ => []

/-- `fits_policy` and `tie_holds`, for the operand at position `k` of `operands`. -/
def FitsPolicy (inst : Inst) (operands : List (Operand × Place)) (k : Nat) (operand : Operand)
    (place : Place) : Prop :=
  let isInRegister := ∃ reg, place = .reg reg ∧ m.IsRegisterFor operand.ty reg
  let isInSlot := place matches .slot .. ∧ AnyAllows m f a operand.ty false place
  let isTied := ∃ input ∈ operand.policy.ties, ∃ tied ∈ operands[input]?,
    tied.1.role = .input ∧ tied.2 = place
  match operand.policy with
  | .reg => isInRegister ∨ inst.isConstant ∧ place = .constant operand.value
  | .any => AnyAllows m f a operand.ty
    (operand.role.isSnapshot || operand.role.isInput && m.constantOperands) place
  | .stack => isInSlot
  | .fixed reg | .given reg => place = .reg reg ∧ isInRegister
  | .subset set => ∃ reg, place = .reg reg ∧ m.inSet set reg ∧
    (m.reg reg).regClass = operand.ty.regClass ∧
    ((m.reg reg).isAllocatable ∨ (m.reg reg).isZero ∧ operand.role.isInput)
  | .next set => isInRegister ∧ 0 < k ∧ ∃ before reg, place = .reg reg ∧
    (operands[k - 1]?.map (·.2)) = some (.reg before) ∧ [before, reg] <:+: m.members set
  | .arg offset => place = .slot .incoming offset
  | .out offset => place = .slot .outgoing offset
  | .tied _ | .tiedEither .. => isTied ∧ isInRegister
  | .tiedAny _ => isTied ∧ (isInRegister ∨ isInSlot)
  | .same _ | .part .. | .insert .. | .undefined | .unread => place = .nowhere

/-- The rules for one run of `inst`, its own or a remake. -/
structure OperandsLegal (inst : Inst) (operands : List (Operand × Place)) : Prop where
  fits_policy : ∀ k operand place, operands[k]? = some (operand, place) →
    FitsPolicy m f a inst operands k operand place
  writes_disjoint : ∀ (j k : Nat), j ≠ k → ∀ one ∈ operands[j]?, ∀ other ∈ operands[k]?,
    one.1.role.isWrite → other.1.role.isWrite →
    ¬m.Disturbs one.2 one.1.slotSize other.2 other.1.slotSize
  early_writes_apart : ∀ early ∈ operands, ∀ (k : Nat), ∀ read ∈ operands[k]?,
    early.1.role.isEarlyWrite → read.1.role.isInput ∨ read.1.role = .earlySnapshot →
    m.Disturbs early.2 early.1.slotSize read.2 read.1.slotSize →
    k ∈ early.1.policy.ties ∧ read.2 = early.2
  /-- A bailout undoes the instruction, and so finds the value where its tied input was read. -/
  recovered_holds : ∀ entry ∈ operands, entry.1.role = .recovered →
    ∃ output ∈ operands, ∃ input, output.1.role.isOutput ∧ output.1.policy = .tied input ∧
      ∃ tied ∈ operands[input]?, tied.1.value = entry.1.value ∧ tied.2 = entry.2
  output_unclobbered : ∀ output ∈ operands, output.1.role.isOutput →
    m.clobbersPlace inst.clobbers output.2 →
    output.1.role = .output ∧ output.1.policy matches .fixed _

/-- `recovered_shape`: the part of `recovered_holds` that is not the allocation's to get right. -/
def Inst.CanRecover (inst : Inst) : Prop :=
  ∀ entry ∈ inst.operands, entry.role = .recovered →
    ∃ output ∈ inst.operands, ∃ input, output.role.isOutput ∧ output.policy = .tied input ∧
      ∃ tied ∈ inst.operands[input]?, tied.value = entry.value

/-! ## Moves -/

/-- A move may name a slot, and a register that is allocatable or scratch. -/
def Machine.MayMove (isSource : Bool) : Place → Prop
  | .reg reg => reg < m.regCount ∧
    ((m.reg reg).isAllocatable ∨ (m.reg reg).isScratch ∨ isSource ∧ (m.reg reg).isZero)
  | .slot .. => True
  | _ => False

def Machine.classAt : Place → Option Nat
  | .reg reg => (m.reg reg).regClass
  | _ => none

/-- `move_ends`, `move_size`, `remake`, and the `location_count` of a remake. -/
def MoveLegal (step : Move) : Prop :=
  match step.origin with
  | .place (.constant value) =>
    m.MayMove false step.target ∧ f.IsConstant value ∧
      match m.classAt step.target with
      | some target => target = (f.ty value).regClass ∧ step.size = none ∧
        ∀ number ∈ f.definer value, !m.clobbersPlace (f.inst number).clobbers step.target
      | none => ∃ size ∈ step.size,
        (f.ty value).size ≤ size ∧ m.constantStores size ∧ SlotFits m f a size step.target
  | .place source =>
    let size := m.moveSize source step.target step.size
    m.MayMove true source ∧ m.MayMove false step.target ∧
      (∀ place ∈ [source, step.target],
        SlotFits m f a size place ∧ ∀ c ∈ m.classAt place, (m.regClass c).isMovable) ∧
      match m.classAt source, m.classAt step.target with
      | none, none => m.stackMoves size
      | some c, none | none, some c => (m.regClass c).moves size
      | some c, some d => if c = d then (m.regClass c).moves size else m.crossMoves c d size
  | .remake value inputs => ∃ number ∈ f.definer value,
    let inst := f.inst number
    inst.isPure ∧ inputs.length + 1 = inst.operands.length ∧
      OperandsLegal m f a inst (remade inst.operands step.target inputs)

/-- How many bytes of its target a move writes, if that is a slot. -/
def Move.room (step : Move) : Nat :=
  match step.origin with
  | .place source => m.moveSize source step.target step.size
  | .remake value _ => (f.ty value).size

/-- The clobbers of the instruction that a move runs. -/
def Move.clobbers (step : Move) : List Nat :=
  match step.origin, step.target with
  | .remake value _, _ | .place (.constant value), .reg _ =>
    ((f.definer value).map (f.inst · |>.clobbers)).getD []
  | _, _ => []

structure GroupLegal (group : Group) : Prop where
  moves : ∀ step ∈ group, MoveLegal m f a step
  alone : ∀ step ∈ group, step.origin matches .remake .. ∨ step.clobbers f ≠ [] → group.length = 1
  group_disjoint : group.Pairwise fun one other =>
    ¬m.Disturbs one.target (one.room m f) other.target (other.room m f)
  exchange : (∃ step ∈ group, step.isExchange) → ∃ one other,
    group = [⟨.place (.reg one), .reg other, none, true⟩, ⟨.place (.reg other), .reg one, none, true⟩] ∧
      (m.reg one).regClass = (m.reg other).regClass ∧ (m.regClass (m.reg one).regClass).exchanges

/-! ## Stack maps -/

structure StackMapLegal (number : Nat) : Prop where
  root_fits : ∀ value place base, .value value place base ∈ a.roots number →
    (f.ty value).isTraced ∧ AnyAllows m f a (f.ty value) false place ∧
      ∀ of ∈ f.base value, AnyAllows m f a (f.ty of) false base
  temp_fits : ∀ k place, .temp k place ∈ a.roots number →
    ∃ temp ∈ ((a.operands f number).filter (·.1.role = .temp))[k]?, temp.1.ty.isTraced ∧ temp.2 = place
  /-- With `temps_kept`. -/
  temps_listed : ∀ k, ∀ temp ∈ ((a.operands f number).filter (·.1.role = .temp))[k]?,
    temp.1.ty.isTraced →
    .temp k temp.2 ∈ a.roots number ∧ !m.clobbersPlace (f.inst number).clobbers temp.2 ∧
      ∀ reg, (f.inst number).listsLive → temp.2 = .reg reg → reg ∈ a.live number
  live_fits : ∀ reg ∈ a.live number, (m.reg reg).isAllocatable

/-- Whether an operand of the first instruction of `block` has its bytes before that runs. An output
in a clobbered register is a call's result, which comes afterwards. -/
def Operand.isInPlace (block : Block) (operand : Operand) : Bool :=
  match operand.policy with
  | .given _ | .arg _ => true
  | .fixed reg => block.isEntry && operand.role = .output &&
    !m.clobbersPlace (f.inst block.first).clobbers (.reg reg)
  | _ => false

/-! ## The whole -/

structure Legal : Prop where
  location_count : ∀ number < f.instCount, a.located number = (f.inst number).operands.length ∨
    (f.inst number).isPure ∧ a.located number = 0
  operands : ∀ number < f.instCount,
    (f.inst number).isPure ∧ (∀ place ∈ a.places number, place = .nowhere) ∨
      OperandsLegal m f a (f.inst number) (a.operands f number)
  moves : ∀ number < f.instCount, ∀ group ∈ a.movesBefore number, GroupLegal m f a group
  /-- With `edge_splits`. -/
  edges : ∀ block < f.blockCount, ∀ edge ∈ (f.block block).edges, ∀ group ∈ a.movesOn edge.number,
    edge.canSplit ∧ GroupLegal m f a group
  /-- No block can be added between a `given` output and whatever gives it. -/
  given_edges : ∀ block < f.blockCount, ∀ edge ∈ (f.block block).edges,
    ∀ operand ∈ (f.inst (f.block edge.target).first).operands,
    operand.policy matches .given _ → !edge.canSplit
  /-- An argument or a `given` output is there before the moves that precede its instruction. -/
  in_place : ∀ number < f.blockCount, let block := f.block number
    ∀ output ∈ a.operands f block.first,
    output.1.policy matches .given _ ∨ block.isEntry ∧ output.1.role.isOutput →
    ∀ group ∈ a.movesBefore block.first, ∀ step ∈ group,
      ¬m.Disturbs step.target (step.room m f) output.2 output.1.slotSize ∧
        !m.clobbersPlace (step.clobbers f) output.2
  /-- No stack map can list such an output, and a second return would not put it back. -/
  safepoint_shape : ∀ number < f.blockCount, let inst := f.inst (f.block number).first
    ∀ operand ∈ inst.operands, operand.isInPlace m f (f.block number) → !inst.returnsTwice ∧
      (inst.isSafepoint → !operand.ty.isTraced ∧ (inst.listsLive → operand.policy matches .arg _))
  /-- With `nothing_extra`. -/
  stack_maps : ∀ number < f.instCount,
    if (f.inst number).isSafepoint then StackMapLegal m f a number else a.roots number = []
  label_fits : ∀ range ∈ a.labels, AnyAllows m f a (f.ty range.value) true range.place
  prologue_saves : ∀ restored ∈ a.saved, restored ⊆ m.saved
  prologue_aligns : ∀ align ∈ a.frameAlign, align.isPowerOfTwo
  /-- Every chain of copies ends. -/
  copy_chain : ∀ value < f.valueCount, f.copied (f.source value) = none

end Spec

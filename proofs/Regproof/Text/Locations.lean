import Regproof.Demands
import Regproof.Text.Scope

/-!
# The locations are legal

These rules say whether the machine can encode the allocation. They do not bear on what it
computes, so the theorem does not need them.
-/

namespace Regproof.Text

def wrong {α : Type} (line : Nat) (rule message : String) : Judged α :=
  throw { malformed := false, line, rule, message }

@[macro_inline] def legal (holds : Bool) (line : Nat) (rule message : String) : Judged Unit :=
  if holds then pure () else wrong line rule message

def Target.placeName (t : Target) : Place → String
  | .reg r => t.regs[r]!.name
  | .slot .frame offset => s!"[{offset}]"
  | .slot .arg offset => s!"arg[{offset}]"
  | .slot .out offset => s!"out[{offset}]"
  | .constant c => s!"#v{c}"

def Operand.name (o : Operand) : String := if o.role == .temp then "a temp" else s!"v{o.value}"

def Operand.isEarly (o : Operand) : Bool := o.role matches .earlyOutput | .temp

namespace Scope

variable (s : Scope)

/-- All that an operand takes up. -/
def extent (o : Operand) : Option Loc :=
  o.place.map (⟨·, if o.policy matches .arg _ then s.target.moveSize o.ty else o.ty.size⟩)

/-- The first location that overlaps one before it. -/
def firstOverlap (locs : List Loc) : Option Loc := Id.run do
  if locs matches [_] then return none
  let mut taken : Demands := {}
  for (l, k) in locs.zipIdx do
    if !(taken.under s.machine l).isEmpty then return l
    taken := taken.insert ⟨k, l⟩
  return none

def slot_fits (line : Nat) (l : Loc) : Judged Unit := do
  let .slot area offset := l.place | return
  let bytes := match area with
    | .frame => s.frame
    | .arg => s.argBytes
    | .out => s.outBytes
  let align := if area = .frame then l.size else s.target.slotAlign l.size
  legal (offset % align = 0 ∧ offset + l.size ≤ bytes) line "slot_fits"
    s!"the {l.size} bytes at {s.target.placeName l.place} are not aligned, or leave their area"

def names_constant (line : Nat) (place : Place) : Judged Unit := do
  let .constant c := place | return
  legal (s.kind c = .constant) line "names_constant" s!"v{c} is not a constant"

/-- `constant` says whether the operand is the output of a `constant` instruction. -/
def fits_policy (line : Nat) (o : Operand) (constant := false) : Judged Unit := do
  let some l := s.extent o
    | legal (o.policy matches .same _) line "fits_policy" s!"{o.name} has no location"
  let fits := match l.place, o.policy with
    | _, .tied _ => true -- `tie_holds` judges it.
    | .reg r, .reg | .reg r, .any => s.target.allocatable r o.ty.cls
    | .reg r, .fixed wanted => r == wanted
    | .reg r, .subset regs => s.target.allocatable r o.ty.cls && regs.contains r
    | .slot area _, .stack | .slot area _, .any => area != .out
    | .slot .arg offset, .arg wanted | .slot .out offset, .out wanted => offset == wanted
    | .constant c, _ => o.role matches .snapshot | .earlySnapshot || constant && c == o.value
    | _, _ => false
  legal fits line "fits_policy" s!"{o.name} may not be in {s.target.placeName l.place}"
  s.slot_fits line l
  s.names_constant line l.place

def tie_holds (i : Instruction) (o : Operand) : Judged Unit := do
  let .tied k := o.policy | return
  legal ((o.place matches some (.reg _)) && i.inputs[k]?.any (·.place = o.place)) i.line "tie_holds"
    s!"{o.name} is not in the register of input {k}"

def recovered_holds (i : Instruction) (o : Operand) : Judged Unit :=
  legal (o.role != .recovered || (i.tiedInputs o.value).any (·.place = o.place)) i.line
    "recovered_holds" s!"the recovered {o.name} is not where its tied input is"

def writes_disjoint (i : Instruction) : Judged Unit := do
  let some l := s.firstOverlap (i.writes.filterMap s.extent) | return
  wrong i.line "writes_disjoint" s!"two outputs or temps overlap in {s.target.placeName l.place}"

def early_writes_apart (i : Instruction) (o : Operand) : Judged Unit := do
  unless o.isEarly do return
  let some l := s.extent o | return
  for (x, k) in (i.inputs ++ i.snapshot.filter (·.role == .earlySnapshot)).zipIdx do
    legal (o.policy == .tied k || !(s.extent x).any (s.machine.overlap l)) i.line
      "early_writes_apart" s!"{o.name} is written over {x.name} before that is read"

def output_unclobbered (i : Instruction) (o : Operand) : Judged Unit := do
  let some place := o.place | return
  legal (!Inst.clobbered { clobbers := i.clobbers } s.machine place ||
      o.role == .output && o.policy matches .fixed _)
    i.line "output_unclobbered" s!"{o.name} is in {s.target.placeName place}, which is clobbered"

def root_fits (i : Instruction) : Root → Judged Unit
  | .value value place => do
    let ty ← s.type i.line value
    let has (operands : List Operand) := operands.any (·.value = value)
    legal ty.pointer.isSome i.line "root_fits" s!"v{value} is listed but not traced"
    legal (!has i.outputs || has i.inputs || has i.snapshot) i.line "root_fits"
      s!"v{value} is listed by the instruction that defines it"
    s.fits_policy i.line { role := .input, value, ty, place } |>.mapError fun problem =>
      if problem.rule == "slot_fits" then problem else { problem with rule := "root_fits" }
  | .temp k place =>
    legal (i.temps[k]?.any fun o => o.ty.pointer.isSome && o.place == place) i.line "root_fits"
      s!"temp {k} is not traced, or not where it is listed"

def temps_listed (i : Instruction) (roots : List Root) : Judged Unit := do
  for (o, k) in i.temps.zipIdx do
    let lists : Root → Bool
      | .temp index _ => index == k
      | _ => false
    legal (o.ty.pointer.isNone || roots.any lists) i.line "temps_listed"
      s!"the traced temp {k} is not listed"

def temps_kept (i : Instruction) : Judged Unit := do
  for o in i.temps do
    let some (.reg r) := o.place | continue
    let kept := !Inst.clobbered { clobbers := i.clobbers } s.machine (.reg r) && i.live.all (·.contains r)
    legal (o.ty.pointer.isNone || kept) i.line "temps_kept"
      s!"the traced temp in {s.target.regs[r]!.name} is destroyed before the collector runs"

def live_fits (i : Instruction) : Judged Unit :=
  (i.live.getD []).forM fun r =>
    legal (s.target.regs[r]!.kind = .allocatable) i.line "live_fits"
      s!"{s.target.regs[r]!.name} is live but not allocatable"

def instruction_locations (i : Instruction) : Judged Unit := do
  i.operands.forM (s.fits_policy i.line · i.constant)
  i.writes.forM (tie_holds i)
  i.snapshot.forM (recovered_holds i)
  s.writes_disjoint i
  i.writes.forM (s.early_writes_apart i)
  i.outputs.forM (s.output_unclobbered i)
  let some roots := i.safepoint | return
  roots.forM (s.root_fits i)
  temps_listed i roots
  s.temps_kept i
  s.live_fits i

/-- Gives the class of the move's registers, if it has any. -/
def move_ends (line : Nat) (x : WrittenMove) : Judged (Option Nat) := do
  let classOf : Place → Judged (Option Nat)
    | .reg r => do
      legal (s.target.regs[r]!.kind ≠ .reserved) line "move_ends"
        s!"{s.target.regs[r]!.name} is reserved"
      return s.target.regs[r]!.cls
    | _ => return none
  let (src, dst) := (← classOf x.src, ← classOf x.dst)
  legal (src.isNone || dst.isNone || src == dst) line "move_ends" "the registers are of two classes"
  legal (!(x.dst matches .constant _)) line "move_ends" "a move cannot write a constant"
  if let .constant c := x.src then
    legal dst.isSome line "move_ends" "a constant moves only to a register"
    s.names_constant line x.src
    legal (dst == (← s.type line c).cls) line "names_constant" s!"v{c} is of another class"
  return src <|> dst

/-- The part of `move_ends` for a move that writes `dst` before `entry`, an entry's first instruction. -/
def arguments_intact (line : Nat) (dst : Loc) (entry : Instruction) : Judged Unit := do
  let holdsArgument := (entry.outputs.filterMap s.extent).any (s.machine.overlap · dst)
  legal (!holdsArgument && !(dst.place matches .slot .arg _)) line "move_ends"
    "the move overwrites an argument that the caller has passed"

/-- Gives the number of bytes that move. -/
def move_size (line : Nat) (x : WrittenMove) (cls : Option Nat) : Judged Nat := do
  let (size, allowed) := match cls.map (s.target.classes[·]!), x.src with
    | some c, .constant _ => (c.size, x.size.isNone)
    | some c, _ => (x.size.getD c.size, x.size.all (c.size :: c.widths).contains)
    | none, _ => (x.size.getD 0, x.size.any s.target.stackMoves.contains)
  legal (allowed && size > 0) line "move_size" "the machine has no move of this size"
  return size

def group_disjoint (line : Nat) (group : List Move) : Judged Unit := do
  let some l := s.firstOverlap (group.map (·.dst)) | return
  wrong line "group_disjoint" s!"two moves of the group write {s.target.placeName l.place}"

def label_fits (f : WrittenFunction) (label : Label) (range : Range) : Judged Unit := do
  let length := f.blocks[← s.block label.line range.block]?.elim 0 (·.insts.size)
  legal (range.start < range.stop ∧ range.stop ≤ length) label.line "label_fits"
    "the range is empty, or leaves its block"
  let ty ← s.type label.line label.value
  s.fits_policy label.line { role := .snapshot, value := label.value, ty, place := range.place }
    |>.mapError fun problem =>
      if problem.rule == "fits_policy" then { problem with rule := "label_fits" } else problem

end Scope

end Regproof.Text

import Regproof.Text.Locations

/-!
# The rules for slots that the theorem does not cover

The semantics have no caller, and let a narrow value be read from any slot that it was moved to.
-/

namespace Regproof.Text.Scope

variable (s : Scope) (written : WrittenFunction) (f : Function)

/-- The blocks that `entry` leads to, itself included. -/
private def reached (entry : Nat) : Array Bool := Id.run do
  let mut seen := Array.replicate f.blocks.size false
  let mut pending := [entry]
  repeat
    let b :: rest := pending | break
    pending := if seen[b]! then rest else (f.block b).edges.map (·.target) ++ rest
    seen := seen.set! b true
  return seen

/-- What block `b` writes, each with its line. -/
private def writes (b : Nat) : List (Nat × Loc) :=
  let moved := (f.block b).lines.flatMap fun
    | .moves line group => group.map (line, ·.dst)
    | .inst .. => []
  let insts := written.blocks[b]?.elim [] (·.insts.toList)
  moved ++ insts.flatMap fun i => (i.writes.filterMap s.extent).map (i.line, ·)

/-- An incoming slot is written only where every entry that leads there declares it. -/
def argument_declared : Judged Unit := do
  let incoming := (List.range f.blocks.size).flatMap fun b =>
    (s.writes written f b).filterMap fun (line, l) =>
      if let .slot .arg offset := l.place then some (b, line, offset, l.size) else none
  if incoming.isEmpty then return
  for entry in f.entries do
    let outputs := (written.blocks[entry]?.bind (·.insts[0]?)).elim [] (·.outputs)
    let declared := (outputs.filter (·.policy matches .arg _)).filterMap s.extent
    let seen := reached f entry
    for (b, line, offset, size) in incoming do
      let isDeclared (k : Nat) := declared.any (s.machine.overlap · ⟨.slot .arg (offset + k), 1⟩)
      legal (!seen[b]! || (List.range size).all isDeclared) line "argument_declared"
        s!"an entry that leads here does not declare arg[{offset}]"

/-- Unless the machine lets a slot be read at any size, each slot must have one size throughout the
function. That is more than correctness needs, so the function is refused and not called wrong. -/
def slot_size : Judged Unit := do
  if s.target.littleEndian && s.target.ignoresUpperBits || s.target.hasOnlyWholeRegisters then return
  let extent (o : Operand) : Option Loc :=
    if o.policy matches .out _ then o.place.map (⟨·, s.target.moveSize o.ty⟩) else s.extent o
  let lowered := f.blocks.toList.flatMap (·.lines) |>.flatMap fun
    | .moves line group => group.flatMap fun x => [(line, x.dst), (line, ⟨x.src, x.dst.size⟩)]
    | .inst line i => (i.first ++ i.roots).map (line, ·.loc)
  let operands := written.blocks.toList.flatMap (·.insts.toList) |>.flatMap fun i =>
    (i.operands.filterMap extent).map (i.line, ·)
  let mut sizes : Std.HashMap String Nat := {}
  for (line, l) in lowered ++ operands do
    let .slot .. := l.place | continue
    let name := s.target.placeName l.place
    wellFormed (sizes.getD name l.size = l.size) line "slot_size"
      s!"{name} is accessed at two sizes, which on this machine only the Rust checker can judge"
    sizes := sizes.insert name l.size

end Regproof.Text.Scope

import Regproof.Text.Lower

/-! # Reading a file line by line, so that each function is judged as soon as it ends -/

namespace Regproof.Text

inductive Inside
  | nothing
  | machine (name : String) (t : Target)
  /-- The groups are waiting for their instruction. -/
  | function (t : Target) (m : Machine) (f : WrittenFunction) (groups : Array Group)

structure Reader where
  machines : Std.HashMap String (Target × Machine) := {}
  inside : Inside := .nothing
  /-- Whether the latest version line is `lir 1`. -/
  version1 : Bool := false

structure Verdict where
  function : String
  result : Judged Unit

private def heading (r : Reader) (line : Nat) : Parser Inside := do
  if ← eat (.word "machine") then
    let t : Target := { littleEndian := r.version1, ignoresUpperBits := r.version1 }
    return .machine (← name <* symbol '{') t
  unless ← eat (.word "function") do expected "`machine` or `function`"
  let name ← name <* keyword "for"
  let (t, m) ← nameAs "a machine that is defined above" (r.machines[·]?)
  let frame ← after (.word "frame") number <* symbol '{'
  return .function t m { line, name, frame } #[]

private def WrittenFunction.extend (f : WrittenFunction) (change : WrittenBlock → WrittenBlock) :
    Except String WrittenFunction :=
  if f.blocks.isEmpty then throw "expected a block such as `b0:`"
  else return { f with blocks := f.blocks.modify (f.blocks.size - 1) change }

private def noneWaiting (groups : Array Group) : Except String Unit :=
  unless groups.isEmpty do throw "no instruction follows the moves above"

private def add (f : WrittenFunction) (groups : Array Group) :
    Item → Except String (WrittenFunction × Array Group)
  | .group g => return (f, groups.push g)
  | .inst i => return (← f.extend fun b => { b with insts := b.insts.push { i with groups } }, #[])
  | .block b => do
    noneWaiting groups
    return ({ f with blocks := f.blocks.push b }, groups)
  | .label l => do
    unless f.blocks.isEmpty do throw "labels go before the first block"
    return ({ f with labels := f.labels.push l }, groups)
  | .phi p => do
    unless groups.isEmpty && f.blocks.back?.all (·.insts.isEmpty) do
      throw "phis go before the block's instructions and moves"
    return (← f.extend fun b => { b with phis := b.phis.push p }, groups)

/-- Takes the next line, and gives a verdict if it ends a function. -/
def Reader.feed (r : Reader) (line : Nat) (text : String) :
    Except String (Reader × Option Verdict) := do
  let ⟨machines, inside, version1⟩ := r
  let tokens ← tokenize (inside matches .function ..) text
  if tokens.isEmpty then return (⟨machines, inside, version1⟩, none)
  let closes := tokens matches [.symbol '}']
  match inside with
  | .nothing =>
    if tokens = [.word "lir", .word "1"] then return ({ machines, version1 := true }, none)
    if tokens = [.word "lir", .word "2"] then return ({ machines }, none)
    return (⟨machines, ← (heading { machines, version1 } line).line tokens, version1⟩, none)
  | .machine name t =>
    if closes then return ({ machines := machines.insert name (t, t.machine), version1 }, none)
    return (⟨machines, .machine name (← t.declaration.line tokens), version1⟩, none)
  | .function t m f groups =>
    if closes then
      noneWaiting groups
      return ({ machines, version1 }, some ⟨f.name, judge t m f⟩)
    let (f, groups) ← add f groups (← (item t line).line tokens)
    return (⟨machines, .function t m f groups, version1⟩, none)

def Reader.finish (r : Reader) : Except String Unit :=
  unless r.inside matches .nothing do throw "the closing `}` is missing"

end Regproof.Text

import Lean.Elab.Command
import Kernel.Top
/-! The kernel's data as a line of words, which the Rust tests make of its `Debug` form. -/
namespace Test

class Words (α : Type) where
  read : StateT (List String) Option α
  write : α → Array String → Array String

def word : StateT (List String) Option String
  | next :: rest => some (next, rest)
  | [] => none

instance : Words Nat := ⟨do (← word).toNat?, fun it words => words.push (toString it)⟩
instance : Words Bool := ⟨(· == "true") <$> word, fun it words => words.push (toString it)⟩
instance : Words UInt64 := ⟨.ofNat <$> Words.read, fun it => Words.write it.toNat⟩

instance {α} [Words α] : Words (Array α) where
  read := do
    guard ((← word) == "[")
    let mut items := #[]
    while (← get).head? != some "]" do
      items := items.push (← Words.read)
    word *> pure items
  write items words := (items.foldl (flip Words.write) (words.push "[")).push "]"

instance {α count} [Words α] : Words (Vector α count) where
  read := do
    let items : Array α ← Words.read
    if fits : items.size = count then pure ⟨items, fits⟩ else failure
  write it := Words.write it.toArray

open Lean Elab Command in
/-- Declares the instances for a structure or an enumeration, and for the kernel's types within it. -/
partial def derive (name : Name) : StateT NameSet CommandElabM Unit := do
  if (← get).contains name then return
  modify (·.insert name)
  let constructors := (← getConstInfoInduct name).ctors
  if isStructure (← getEnv) name then
    for part in (← getConstInfo constructors.head!).type.getUsedConstants do
      if part.getRoot == `Kernel then derive part
    let mut read ← `(pure $(mkIdent constructors.head!))
    let mut write ← `(words)
    for field in getStructureFields (← getEnv) name do
      read ← `($read <*> Words.read)
      write ← `(Words.write ($(mkIdent (name ++ field)) it) $write)
    elabCommand (← `(instance : Words $(mkIdent name) := ⟨$read, fun it words => $write⟩))
  else
    let pairs ← constructors.toArray.mapM fun it => `(($(mkIdent it), $(quote it.getString!)))
    elabCommand (← `(instance : Words $(mkIdent name) where
      read := word >>= fun name => monadLift (([$pairs,*].find? (·.2 == name)).map (·.1))
      write it words := words.push ([$pairs,*].lookup it).get!))

/-- All that the kernel is given. -/
structure Submission where
  input : Kernel.Input
  plan : Kernel.Plan
  certificate : Kernel.Certificate

run_cmd (derive ``Submission *> derive ``Kernel.Kernel).run' {}

/-- How many of the kernel's four calls succeed, and its state after the last that does. -/
def Submission.outcome (it : Submission) (kernel : Kernel.Kernel) : Nat × Kernel.Kernel := Id.run do
  let some _ := it.input.machine.well_formed | (0, kernel)
  let some kernel := kernel.well_formed it.input | (1, kernel)
  let some kernel := kernel.lower it.input it.plan | (2, kernel)
  let some kernel := kernel.verify it.certificate | (3, kernel)
  (4, kernel)

/-- Prints the answer to each line of the standard input. -/
def serve (answer : StateT (List String) Option String) : IO Unit := do
  for line in ← (← IO.getStdin).lines do
    let some (text, []) := answer (line.splitOn " ") | throw (.userError s!"cannot read {line}")
    IO.println text

end Test

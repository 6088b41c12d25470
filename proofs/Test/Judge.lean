import Spec.Decode
import Test.Refute
import Test.Words
/-! Prints whether the translated kernel accepts each submission, and then what seeded runs show: the kind
of a wrong event, that it is `illegal`, or that it `runs`. -/
open Spec Test

def RUNS := 48
def STEPS := 16
/-- The semantics keep no intermediate results, so each collection multiplies the time. -/
def COLLECTIONS := 3

def noise (seeds : List Nat) : Nat := (seeds.foldl (fun sum seed => mixHash sum (hash (seed + 1))) 7).toNat / 256

def byte (seeds : List Nat) : UInt8 := .ofNat (noise seeds)

/-- Byte `i` of a result that depends on each of `operands`. -/
def mix (inputs : Nat → Row) (i : Nat) (start : UInt8) : List (Operand × Nat) → Option UInt8
  | [] => some start
  | (operand, k) :: others => (inputs k (i % operand.ty.size)).bind fun it => mix inputs i (3 * start + it) others

theorem mix_covers {found wanted : Nat → Row} (covers : ∀ k, (found k).Covers (wanted k))
    {i start operands result} (has : mix wanted i start operands = some result) :
    mix found i start operands = some result := by
  induction operands generalizing start with
  | nil => exact has
  | cons _ _ ih =>
    have ⟨it, first, rest⟩ := Option.bind_eq_some_iff.1 has
    exact Option.bind_eq_some_iff.2 ⟨it, covers _ _ _ first, ih rest⟩

/-- The first class extends signs, and the others box their values in ones. -/
def meaning (m : Machine) (f : Function) : Meaning m where
  constant value i := byte [0, value, i]
  pure inst inputs output i := mix inputs i (byte [1, output, i])
    ((f.inst inst).operands.zipIdx.filter (·.1.role = .input))
  extension c top := if (c = 0 ∨ (m.regClass c).hasZero) ∧ top < 128 then 0 else 255
  pure_covers _ _ _ _ covers _ _ := mix_covers covers
  extension_twice := by grind
  extension_zero := by grind

def caller : Address → UInt8
  | .reg unit i => byte [2, unit, i]
  | .memory area offset => byte [3, area.ctorIdx, offset]

def choice (twice : List Nat) (seed step : Nat) : Choice where
  result value i := byte [4, seed, step, value, i]
  branch := noise [5, seed, step]
  relocation _ pointer i := pointer.getD i 0 + (if seed % 2 = 0 then 1 else 128)
  jump := twice[noise [6, seed, step] % (twice.length + 1)]?

def kind : Allocated.Event → String
  | .operand .. => "operand" | .root .. => "root" | .label .. => "label"
  | .slot .. => "slot" | .call => "call" | .returned _ => "return"

def verdict (m : Machine) (f : Function) (a : Allocation) : String := Id.run do
  let twice := (List.range f.instCount).filter (f.inst · |>.returnsTwice)
  for entry in (List.range f.blockCount).filter (f.block · |>.isEntry) do
    for seed in [:if f.blockCount = 1 ∧ twice = [] then 2 else RUNS] do
      let mut choices := []
      let mut collections := 0
      for step in [:STEPS] do
        let some here := (Source.run f (meaning m f) entry choices).position | break
        collections := collections + (f.inst here.inst).isSafepoint.toNat
        if collections > COLLECTIONS then break
        choices := choices ++ [choice twice seed step]
        if let some event := wrongEvent m f a (meaning m f) caller entry choices then return kind event
  if Legal m f a then "runs" else "illegal"

/-- `each`, with its first results taken from `table`. -/
def cached {α} (table : Array α) (each : Nat → α) (number : Nat) : α := table[number]?.getD (each number)

def main : IO Unit := serve do
  let it : Submission ← Words.read
  let calls := (it.outcome default).1
  let (m, f) := (Decode.machine it.input.machine, Decode.function it.input)
  let m := { m with reg := cached ((Array.range m.regCount).map m.reg) m.reg }
  let f := { f with inst := cached ((Array.range f.instCount).map f.inst) f.inst }
  return s!"{if calls = 4 then "accepted" else "refused"} {verdict m f (Decode.allocation it.input)}"

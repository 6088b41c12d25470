import Regproof.Checker
import Regproof.Semantics

/-!
# The theorem is not vacuous

Each pair is a correct allocation and a twin with one fault. The kernel runs the checker and both
semantics on them: the first is accepted, and the second is rejected and does go wrong.
-/

namespace Regproof.Examples

/-- Register 9 is a scratch register, and register 8 contains registers 0 and 1. -/
def machine : Machine where
  aliases a b := a == 8 && b < 2 || b == 8 && a < 2
  scratch := (· == 9)

/-- Value 7 is a constant, and value 5 a pointer. -/
def function (blocks : List Block) (entries := [0]) : Function where
  blocks := blocks.toArray
  entries
  kind v := if v = 7 then .constant else if v = 5 then .traced .gc else .plain
  source := id

def world : World Nat where
  result trace v := 100 * trace.length + v
  constant _ := 42
  branch _ := 0
  relocate _ _ pointer := pointer + 5000
  junk _ _ _ := 999

def r (n : Nat) : Loc := ⟨.reg n, 8⟩
def slot (offset : Nat) (size := 8) : Loc := ⟨.slot .frame offset, size⟩
def remat : Loc := ⟨.constant 7, 8⟩
def op (i : Inst) : Line := .inst 0 i
def define (v : Value) (l : Loc) : Line := op { outputs := [⟨v, l⟩] }
def use (v : Value) (l : Loc) : Line := op { inputs := [⟨v, l⟩] }
def move (src dst : Loc) : Line := .moves 0 [⟨src.place, dst⟩]
def straight (lines : List Line) : Function := function [{ lines }]

/-- Two phis that swap on each trip round a loop. -/
def swapLoop (moves : List Line) : Function := function [
  { lines := [define 0 (r 0), define 1 (r 1)], edges := [⟨1, [⟨2, 0⟩, ⟨3, 1⟩]⟩] },
  { lines := use 2 (r 0) :: use 3 (r 1) :: moves, edges := [⟨1, [⟨2, 3⟩, ⟨3, 2⟩]⟩] }]

/-- Value 0 is in `l` while `i` runs. -/
def across (i : Inst) (l : Loc) : Function := straight [define 0 l, op i, use 0 l]

/-- Each takes whether it should be the correct one. -/
def pairs : List (String × (Bool → Function)) := [
  ("an output elsewhere", fun ok =>
    straight [define 0 (r 0), define 0 (r 1), use 0 (r (if ok then 1 else 0))]),
  ("a reload of nothing", fun ok => straight [use 7 (if ok then remat else slot 0)]),
  ("a second entry", fun ok => function (entries := [0, 1]) [
    { lines := [define 0 (r 0)], edges := [⟨2, [⟨2, 0⟩]⟩] },
    { lines := [define 1 (r (if ok then 0 else 1))], edges := [⟨2, [⟨2, 1⟩]⟩] },
    { lines := [use 2 (r 0)] }]),
  ("overlapping registers", fun ok => across { outputs := [⟨1, r 8⟩] } (r (if ok then 2 else 1))),
  ("overlapping slots", fun ok =>
    across { outputs := [⟨1, slot 0 16⟩] } (slot (if ok then 16 else 8))),
  ("a temp", fun ok => across { temps := [r 0] } (r (if ok then 1 else 0))),
  ("a clobber", fun ok => across { clobbers := [0] } (r (if ok then 1 else 0))),
  ("a scratch register", fun ok => across {} (r (if ok then 0 else 9))),
  ("a live register", fun ok =>
    across { safepoint := some [], live := some [1] } (r (if ok then 1 else 0))),
  ("an early output", fun ok => straight [define 0 (r 0),
    op { inputs := [⟨0, r 0⟩], early := [⟨1, r (if ok then 1 else 0)⟩] }]),
  ("a snapshot", fun ok => straight [define 0 (r 0),
    op { late := [⟨0, r 0⟩], outputs := [⟨1, r (if ok then 1 else 0)⟩] }]),
  ("a narrow move", fun ok => straight [define 0 (r 0),
    move (r 0) (slot 0 (if ok then 8 else 4)), use 0 (slot 0)]),
  ("a garbage reload", fun ok =>
    straight [define 0 (r 0), move (if ok then r 0 else slot 0) (r 0), use 0 (r 0)]),
  ("a stale root", fun ok => straight [define 5 (r 0), move (r 0) (slot 0),
    op { safepoint := some [⟨5, slot 0⟩] }, use 5 (if ok then slot 0 else r 0)]),
  ("a copy", fun ok => straight [define 0 (r 0), define 1 (r 1),
    op { inputs := [⟨0, r 0⟩], copies := [⟨1, 0⟩] }, use 1 (r (if ok then 0 else 1))]),
  ("a constant", fun ok => straight [op { outputs := [⟨7, remat⟩], constant := ok },
    move remat (r 0), use 7 (r 0)]),
  ("a swap in sequence", fun ok => swapLoop <|
    if ok then [.moves 0 [⟨.reg 0, r 1⟩, ⟨.reg 1, r 0⟩]] else [move (r 0) (r 1), move (r 1) (r 0)]),
  ("a phi with no move", fun ok => function [
    { lines := [define 0 (r 0), define 1 (r 1)], edges := [⟨1, [⟨1, 0⟩]⟩] },
    { lines := [use 1 (r (if ok then 0 else 1))] }])]

/-- Whether the checker accepts, even if a faulty search claims that no block demands anything. -/
def accepted (f : Function) : Bool :=
  (check machine f).isOk || (validate machine f (f.blocks.map fun _ => some {})).isOk

def steps : Nat := 12

def ssaTrace (f : Function) (entry : Nat) : Trace Nat :=
  (Ssa.run f world entry (fun _ => 0) steps).trace

def allocatedTrace (f : Function) (entry : Nat) : Trace Nat :=
  (Allocated.run machine f world entry (fun _ => 1) steps).trace

def differs (f : Function) : Bool := f.entries.any fun b => allocatedTrace f b ≠ ssaTrace f b

/-- The examples that the checker misjudges. `remove-each-rule` prints this. -/
def misjudged : List String :=
  (pairs.filter fun pair => accepted (pair.2 false)).map ("accepts wrong: " ++ ·.1) ++
  (pairs.filter fun pair => !accepted (pair.2 true)).map ("rejects right: " ++ ·.1)

end Regproof.Examples

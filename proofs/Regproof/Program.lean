/-!
# Allocated functions

One structure holds an SSA function and its allocation. The SSA semantics looks only at the values
in it, and the allocated semantics at the locations and moves.
-/

namespace Regproof

abbrev Value := Nat
abbrev Reg := Nat

/-- The spill slots, the incoming argument slots and the outgoing ones. -/
inductive Area | frame | arg | out
  deriving DecidableEq

inductive Place
  | reg (r : Reg)
  | slot (area : Area) (offset : Nat)
  /-- `#c`, which overlaps nothing, so that a write to it does nothing. -/
  | constant (c : Value)
  deriving DecidableEq

/-- The first `size` bytes at a place. -/
structure Loc where
  place : Place
  size : Nat
  deriving DecidableEq

structure Machine where
  /-- Whether two different registers overlap. -/
  aliases : Reg → Reg → Bool
  scratch : Reg → Bool

/-- Whether writing `a` changes `b`. A write to a register changes all of it. -/
def Machine.overlap (m : Machine) (a b : Loc) : Bool :=
  match a.place, b.place with
  | .reg r, .reg s => r == s || m.aliases r s
  | .slot p i, .slot q j => p == q && i < j + b.size && j < i + a.size
  | _, _ => false

inductive Pointer | gc | interior | boxed
  deriving DecidableEq

inductive Kind
  | plain
  /-- The collector rewrites the value. -/
  | traced (p : Pointer)
  /-- The output of a `constant` instruction. -/
  | constant
  deriving DecidableEq

/-- A value in a location. The SSA function reads or writes the one, the allocated function the
other. -/
structure Held where
  value : Value
  loc : Loc
  deriving DecidableEq

/-- A phi on one edge, or a `same` output. -/
structure Copy where
  dst : Value
  src : Value

structure Inst where
  /-- Read before step 1: debug labels, and inputs tied to a temp or an early output. -/
  first : List Held := []
  /-- Read at step 2: the other inputs that are not late, and early snapshot entries. -/
  inputs : List Held := []
  /-- Read at step 4: late inputs and snapshot entries. -/
  late : List Held := []
  /-- Written at step 1. -/
  early : List Held := []
  /-- Written at step 3. -/
  outputs : List Held := []
  copies : List Copy := []
  temps : List Loc := []
  clobbers : List Reg := []
  /-- The entries for values, if this is a safepoint. -/
  safepoint : Option (List Held) := none
  /-- The registers in `live(...)`, if the safepoint has that list. -/
  live : Option (List Reg) := none
  constant : Bool := false

/-- Copies `dst.size` bytes. -/
structure Move where
  src : Place
  dst : Loc

/-- An instruction or a move group, with the number of its line in the text. -/
inductive Line
  | inst (number : Nat) (i : Inst)
  | moves (number : Nat) (group : List Move)

structure Edge where
  target : Nat
  phis : List Copy := []

structure Block where
  lines : List Line := []
  edges : List Edge := []

structure Function where
  blocks : Array Block
  /-- The first block and the `osr` blocks. -/
  entries : List Nat
  kind : Value → Kind
  /-- The value that a chain of copies starts from. Neither semantics uses it. -/
  source : Value → Value

def Function.block (f : Function) (b : Nat) : Block := f.blocks.getD b {}

def Inst.roots (i : Inst) : List Held := i.safepoint.getD []

/-- All that the outputs may depend on. -/
def Inst.reads (i : Inst) : List Held := i.first ++ i.inputs ++ i.late

def Inst.clobbered (i : Inst) (m : Machine) : Place → Bool
  | .reg r => i.clobbers.any fun c => c == r || m.aliases c r
  | _ => false

/-- What every instruction destroys. -/
def Machine.expires (m : Machine) : Place → Bool
  | .reg r => m.scratch r
  | .slot area _ => area == .out
  | .constant _ => false

/-- The registers that the slow path of a `live` safepoint does not keep. -/
def Inst.unlisted (i : Inst) : Place → Bool
  | .reg r => i.live.any fun live => !live.contains r && !i.early.any (·.loc.place == .reg r)
  | _ => false

end Regproof

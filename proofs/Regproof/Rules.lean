import Regproof.Demands

/-!
# The data-flow rules

Each rule takes the demands after some step of the program and gives those before it, or a fault.
No rule assumes SSA form or dominance.
-/

namespace Regproof

/-- The rule that failed, and for which value. -/
structure Fault where
  rule : String
  value : Value
  place : Option Place := none
  line : Option Nat := none

abbrev Rule := Demands → Except Fault Demands

/-- Fails if there is an offender, and otherwise changes nothing. -/
def forbid (rule : String) (offenders : List Held) : Rule := fun D =>
  match offenders with
  | [] => .ok D
  | d :: _ => .error { rule, value := d.value, place := d.loc.place }

def Kind.isTraced : Kind → Bool
  | .traced _ => true
  | _ => false

def touching (m : Machine) (hs : List Held) (l : Loc) : List Held := hs.filter (m.overlap ·.loc l)

/-- Whether nothing else in the instruction touches an early output once it is written. -/
def Inst.deliversEarly (i : Inst) (m : Machine) (h : Held) : Bool :=
  touching m i.early h.loc = [h] ∧ i.temps.any (m.overlap · h.loc) = false ∧
    m.expires h.loc.place = false ∧ i.clobbered m h.loc.place = false ∧
    i.unlisted h.loc.place = false ∧ touching m i.roots h.loc = [] ∧ touching m i.outputs h.loc = []

/-- The demands that the outputs meet. -/
def Inst.delivered (i : Inst) (m : Machine) : List Held :=
  i.early.filter (i.deliversEarly m) ++ i.outputs.filter fun h => touching m i.outputs h.loc = [h]

/-- The demand that meets `d` before the group, if a move carries it. -/
def carried (m : Machine) (group : List Move) (d : Held) : Option Held :=
  match group.filter (m.overlap ·.dst d.loc) with
  | [x] =>
    if x.dst.place = d.loc.place ∧ d.loc.size ≤ x.dst.size then some ⟨d.value, x.src, d.loc.size⟩
    else none
  | _ => none

/-- Whether the collector does to the location what it does to the value. -/
def survives (m : Machine) (f : Function) (roots : List Held) (d : Held) : Bool :=
  let entries := touching m roots d.loc
  if (f.kind d.value).isTraced then
    entries.any (f.source ·.value = f.source d.value) &&
      entries.all fun r => r.loc = d.loc ∧ f.kind r.value = f.kind d.value
  else entries.isEmpty

/-- Renames demands, all at once. -/
def rename (copies : List Copy) (D : Demands) : Demands :=
  let old := copies.flatMap fun c => (D.of c.dst).filter (·.value = c.dst)
  let new := copies.flatMap fun c => (D.of c.dst).map fun d => { d with value := c.src }
  (D.eraseAll old).insertAll new

namespace Rule

variable (m : Machine) (f : Function)

/-- A constant is defined by `constant` instructions only. -/
def constant_shape (i : Inst) : Rule := fun D =>
  let computed := if i.constant then [] else (i.early ++ i.outputs).map (·.value)
  match (computed ++ i.copies.map (·.dst)).find? (f.kind · = .constant) with
  | some value => .error { rule := "constant_shape", value }
  | none => .ok D

/-- An output meets the demand for its value at its location. -/
def define (i : Inst) : Rule := fun D =>
  .ok (D.eraseAll (i.delivered m))

/-- No other demand for an output may remain, unless it is a constant, which has not changed. -/
def redefine (i : Inst) : Rule := fun D =>
  let changed := (i.early ++ i.outputs).filter (f.kind ·.value ≠ .constant)
  forbid "redefine" (changed.flatMap (D.of ·.value)) D

def copy (i : Inst) : Rule := fun D =>
  .ok (rename i.copies D)

def read (reads : List Held) : Rule := fun D =>
  .ok (D.insertAll reads)

/-- A traced value crosses a safepoint only where it is listed. -/
def collect (i : Inst) : Rule := fun D =>
  if i.safepoint.isNone then .ok D
  else forbid "collect" (D.toList.filter (!survives m f i.roots ·)) D

def keep_live (i : Inst) : Rule := fun D =>
  forbid "keep_live" ((D.region volatileRegion).filter (i.unlisted ·.loc.place)) D

/-- A write destroys what it overlaps. -/
def overwrite (locs : List Loc) : Rule := fun D =>
  forbid "overwrite" (locs.flatMap (D.under m)) D

def clobber (i : Inst) : Rule := fun D =>
  forbid "clobber" ((D.region volatileRegion).filter (i.clobbered m ·.loc.place)) D

def expire : Rule := fun D =>
  forbid "expire" ((D.region volatileRegion).filter (m.expires ·.loc.place)) D

/-- A move passes the demands on its destination to its source, and destroys the others there. -/
def carry (group : List Move) : Rule := fun D => do
  let touched := group.flatMap (D.under m ·.dst)
  let D ← forbid "carry" (touched.filter (carried m group · |>.isNone)) D
  return (D.eraseAll touched).insertAll (touched.filterMap (carried m group))

/-- `#c` always holds `c`. -/
def constant : Rule := fun D =>
  .ok <| D.eraseAll <| (D.region constantRegion).filter fun d =>
    d.loc.place = .constant d.value ∧ f.kind d.value = .constant

def phi (e : Edge) : Rule := fun D =>
  .ok (rename e.phis D)

/-- Nothing holds a value when the function is entered. -/
def entry : Rule := fun D =>
  forbid "entry" D.toList D

/-- The steps of an instruction, last first. -/
def instruction (i : Inst) : Rule := fun D => do
  let D ← constant_shape f i D
  let D ← define m i D
  let D ← redefine f i D
  let D ← copy i D
  -- Step 4
  let D ← read (i.late ++ i.roots) D
  -- Step 3
  let D ← overwrite m (i.outputs.map (·.loc)) D
  let D ← collect m f i D
  let D ← read i.roots D
  let D ← keep_live i D
  let D ← clobber m i D
  let D ← expire m D
  let D ← overwrite m i.temps D
  -- Step 2
  let D ← read i.inputs D
  -- Step 1
  let D ← overwrite m i.temps D
  let D ← overwrite m (i.early.map (·.loc)) D
  read i.reads D

def line : Line → Rule
  | .inst n i, D => (instruction m f i D).mapError ({ · with line := n })
  | .moves n group, D => (carry m group D).mapError ({ · with line := n })

def lines (ls : List Line) : Rule := fun D =>
  ls.foldrM (fun l D => line m f l D >>= constant f) D

def edge (e : Edge) : Rule := fun D =>
  constant_shape f { copies := e.phis } D >>= phi e

end Rule

end Regproof

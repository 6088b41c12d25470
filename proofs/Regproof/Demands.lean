import Std.Data.TreeMap.Basic
import Regproof.Program

/-!
# Sets of demands

A demand says that a location must hold a value, because something reads it later. Each is filed
under its value and under the regions that it touches, so a rule looks only at those it may change.
Blocks share most of their trees.
-/

namespace Regproof

structure Index where
  buckets : Std.TreeMap Nat (List Held) := {}

namespace Index

def get (x : Index) (key : Nat) : List Held := x.buckets.getD key []

def add (d : Held) (x : Index) (key : Nat) : Index :=
  let bucket := x.get key
  if d ∈ bucket then x else ⟨x.buckets.insert key (d :: bucket)⟩

def remove (d : Held) (x : Index) (key : Nat) : Index :=
  match (x.get key).erase d with
  | [] => ⟨x.buckets.erase key⟩
  | bucket => ⟨x.buckets.insert key bucket⟩

end Index

/-- The region of all that step 3 may destroy: registers and outgoing argument slots. -/
def volatileRegion : Nat := 0

def constantRegion : Nat := 1

/-- The other slots are filed in regions of this many bytes. -/
abbrev regionBytes : Nat := 16

/-- Two locations that overlap have a region in common. -/
def Loc.regions (l : Loc) : List Nat :=
  match l.place with
  | .reg _ | .slot .out _ => [volatileRegion]
  | .constant _ => [constantRegion]
  | .slot _ offset =>
    let first := offset / regionBytes
    List.range' (first + 2) ((offset + l.size - 1) / regionBytes - first + 1)

structure Demands where
  byValue : Index := {}
  byRegion : Index := {}

namespace Demands

def Has (D : Demands) (d : Held) : Prop :=
  d ∈ D.byValue.get d.value ∧ ∀ key ∈ d.loc.regions, d ∈ D.byRegion.get key

instance (D : Demands) (d : Held) : Decidable (D.Has d) := inferInstanceAs (Decidable (_ ∧ _))

def insert (D : Demands) (d : Held) : Demands :=
  ⟨D.byValue.add d d.value, d.loc.regions.foldl (Index.add d) D.byRegion⟩

def erase (D : Demands) (d : Held) : Demands :=
  ⟨D.byValue.remove d d.value, d.loc.regions.foldl (Index.remove d) D.byRegion⟩

def insertAll (D : Demands) (ds : List Held) : Demands := ds.foldl insert D

def eraseAll (D : Demands) (ds : List Held) : Demands := ds.foldl erase D

def toList (D : Demands) : List Held := D.byValue.buckets.foldr (fun _ ds all => ds ++ all) []

def union (D E : Demands) : Demands :=
  if D.byValue.buckets.isEmpty then E else D.insertAll E.toList

/-- The demands for a value. -/
def of (D : Demands) (v : Value) : List Held := D.byValue.get v

/-- The demands that a write to `l` touches. -/
def under (D : Demands) (m : Machine) (l : Loc) : List Held :=
  l.regions.flatMap fun key => (D.byRegion.get key).filter (m.overlap l ·.loc)

def region (D : Demands) (key : Nat) : List Held := D.byRegion.get key

end Demands

end Regproof

import Spec.Bytes
/-! How a row of bytes is cut into cells. All the arithmetic of granules and lanes is here. -/
namespace Proof
open Spec

/-- A granule has `size` bytes and `lanes` cells. Lane 0 stands for the bytes, and each other for
their extension in some class. -/
structure Grain where
  size : Nat
  lanes : Nat
  classOf : (lane : Nat) → Nat
  size_pos : 0 < size
  lanes_pos : 0 < lanes

/-- A row of which nothing is known. -/
def blank : Row := fun _ => none

theorem covers_refl (row : Row) : row.Covers row := fun _ _ same => same

theorem covers_trans {x y z : Row} (one : x.Covers y) (other : y.Covers z) : x.Covers z :=
  fun i byte has => one i byte (other i byte has)

theorem covers_blank (row : Row) : row.Covers blank := fun _ _ has => nomatch has

theorem take_eq_self {row : Row} {size : Nat} (short : ∀ i, size ≤ i → row i = none) :
    row.take size = row := by
  funext i
  unfold Row.take
  split
  · rfl
  · exact (short i (by omega)).symm

theorem take_beyond (row : Row) {size i : Nat} (beyond : size ≤ i) : row.take size i = none :=
  if_neg (by omega)

theorem covers_take (row : Row) (size : Nat) : row.Covers (row.take size) := by
  intro i byte has
  unfold Row.take at has
  split at has
  · exact has
  · cases has

namespace Grain
variable (g : Grain)

/-- Where byte `j` of the granule of `cell` is in the row. -/
def byte (cell j : Nat) : Nat := cell / g.lanes * g.size + j

/-- `size` bytes are a whole number of granules, which have `len` cells. -/
def Measures (size len : Nat) : Prop := ∃ granules, size = granules * g.size ∧
    len = granules * g.lanes

/-- What `cell` stands for in `row`: its granule, or a granule of the extension of the top byte. -/
def view (extension : Nat → UInt8 → UInt8) (row : Row) (cell : Nat) : Row := fun j =>
  if j < g.size then
    if cell % g.lanes = 0 then row (g.byte cell j)
    else (row (g.byte cell (g.size - 1))).map (extension (g.classOf (cell % g.lanes)))
  else none

variable {g} {size len size' len' cell other j k : Nat} {extension : Nat → UInt8 → UInt8}
  {found wanted : Row}

theorem top_lt : g.size - 1 < g.size := by have := g.size_pos; omega

theorem measures_zero : g.Measures 0 0 := ⟨0, by simp⟩

theorem measures_one : g.Measures g.size g.lanes := ⟨1, by simp⟩

namespace Measures

theorem add (one : g.Measures size len) (two : g.Measures size' len') :
    g.Measures (size + size') (len + len') := by
  obtain ⟨a, rfl, rfl⟩ := one
  obtain ⟨b, rfl, rfl⟩ := two
  exact ⟨a + b, by simp [Nat.add_mul]⟩

theorem sub (one : g.Measures size len) (two : g.Measures size' len') :
    g.Measures (size - size') (len - len') := by
  obtain ⟨a, rfl, rfl⟩ := one
  obtain ⟨b, rfl, rfl⟩ := two
  exact ⟨a - b, by simp [Nat.sub_mul]⟩

theorem le_iff (one : g.Measures size len) (two : g.Measures size' len') :
    size ≤ size' ↔ len ≤ len' := by
  obtain ⟨a, rfl, rfl⟩ := one
  obtain ⟨b, rfl, rfl⟩ := two
  rw [Nat.mul_le_mul_right_iff g.size_pos, Nat.mul_le_mul_right_iff g.lanes_pos]

theorem unique (one : g.Measures size len) (two : g.Measures size len') : len = len' :=
  Nat.le_antisymm ((one.le_iff two).1 (Nat.le_refl _)) ((two.le_iff one).1 (Nat.le_refl _))

theorem byte_lt (measures : g.Measures size len) (inside : j < g.size) :
    g.byte cell j < size ↔ cell < len := by
  obtain ⟨granules, rfl, rfl⟩ := measures
  rw [← Nat.div_lt_iff_lt_mul g.lanes_pos, ← Nat.div_lt_iff_lt_mul g.size_pos, byte, Nat.add_comm,
    Nat.add_mul_div_right _ _ g.size_pos, Nat.div_eq_of_lt inside, Nat.zero_add]

theorem byte_add (measures : g.Measures size len) :
    g.byte (len + cell) j = size + g.byte cell j := by
  obtain ⟨granules, rfl, rfl⟩ := measures
  rw [byte, byte, Nat.add_comm _ cell, Nat.add_mul_div_right _ _ g.lanes_pos, Nat.add_mul]
  omega

theorem lane_add (measures : g.Measures size len) : (len + cell) % g.lanes = cell % g.lanes := by
  obtain ⟨granules, rfl, rfl⟩ := measures
  exact Nat.mul_add_mod_self_right ..

end Measures

theorem byte_first (inside : cell < g.lanes) : g.byte cell j = j := by
  simp [byte, Nat.div_eq_of_lt inside]

/-- Each byte of a row has a cell in each lane. -/
theorem exists_cell (g : Grain) (k other : Nat) :
    ∃ cell j, j < g.size ∧ cell % g.lanes = other % g.lanes ∧ g.byte cell j = k := by
  have measures : g.Measures (k / g.size * g.size) (k / g.size * g.lanes) := ⟨_, rfl, rfl⟩
  refine ⟨k / g.size * g.lanes + other % g.lanes, k % g.size, Nat.mod_lt _ g.size_pos, ?_, ?_⟩
  · rw [measures.lane_add, Nat.mod_mod]
  · rw [measures.byte_add, byte_first (Nat.mod_lt _ g.lanes_pos), Nat.div_add_mod']

/-- And it has just one. -/
theorem cell_unique (inside : j < g.size) (also : k < g.size)
    (same : g.byte cell j = g.byte other k)
    (lane : cell % g.lanes = other % g.lanes) : cell = other := by
  have granule {cell j} (inside : j < g.size) : g.byte cell j / g.size = cell / g.lanes := by
    rw [byte, Nat.add_comm, Nat.add_mul_div_right _ _ g.size_pos, Nat.div_eq_of_lt inside,
      Nat.zero_add]
  rw [← Nat.div_add_mod cell g.lanes, ← granule inside, same, granule also, lane, Nat.div_add_mod]

theorem view_congr (lane : cell % g.lanes = other % g.lanes)
    (same : ∀ j < g.size, found (g.byte cell j) = wanted (g.byte other j)) :
    g.view extension found cell = g.view extension wanted other := by
  funext j
  unfold view
  split
  · rw [lane, same j ‹_›, same _ top_lt]
  · rfl

theorem view_mono (covers : found.Covers wanted) :
    (g.view extension found cell).Covers (g.view extension wanted cell) := by
  intro j byte
  unfold view
  split
  · split
    · exact covers _ _
    · simp only [Option.map_eq_some_iff]
      exact fun ⟨top, has, is⟩ => ⟨top, covers _ _ has, is⟩
  · exact id

theorem view_blank : g.view extension blank cell = blank := by
  funext j
  simp [view, blank]

namespace Measures

theorem view_congr (measures : g.Measures size len) (inside : cell < len)
    (same : ∀ k < size, found k = wanted k) :
    g.view extension found cell = g.view extension wanted cell :=
  Grain.view_congr rfl fun _ small => same _ ((measures.byte_lt small).2 inside)

theorem view_take (measures : g.Measures size len) (inside : cell < len) :
    g.view extension (found.take size) cell = g.view extension found cell :=
  measures.view_congr inside fun _ small => if_pos small

theorem view_add (measures : g.Measures size len) :
    g.view extension found (len + cell) = g.view extension (fun k => found (size + k)) cell :=
  Grain.view_congr measures.lane_add fun _ _ => by rw [measures.byte_add]

/-- The views together say all that a row does. -/
theorem covers (measures : g.Measures size len)
    (each : ∀ cell < len, (g.view extension found cell).Covers (g.view extension wanted cell)) :
    found.Covers (wanted.take size) := by
  intro k byte has
  obtain ⟨cell, j, small, lane, rfl⟩ := g.exists_cell k 0
  unfold Row.take at has
  split at has
  · have := each cell ((measures.byte_lt small).1 ‹_›) j byte
    simp only [view, small, lane, Nat.zero_mod, if_true] at this
    exact this has
  · cases has

/-- An extension's lane of the last granule. -/
theorem view_top (measures : g.Measures size len) (some : g.lanes ≤ len) {lane : Nat}
    (nonzero : lane ≠ 0) (inside : lane < g.lanes) :
    g.view extension found (len - g.lanes + lane) =
      Row.take (fun _ => (found (size - 1)).map (extension (g.classOf lane))) g.size := by
  have := (measures_one.le_iff measures).2 some
  have := g.size_pos
  rw [(measures.sub measures_one).view_add]
  funext j
  simp only [view, Row.take, Nat.mod_eq_of_lt inside, nonzero, if_false, byte_first inside,
    show size - g.size + (g.size - 1) = size - 1 by omega]

end Measures
end Grain
end Proof

import Proof.Calls
import Proof.Rules.Facts
/-! How `Definitions` comes to know the values: their types and definers. -/
namespace Proof
open Kernel Spec.Decode

variable {input : Input} {known : Definitions} {value definer : Nat} {site : Item}

/-! ## Types -/

theorem is_usable_spec (facts : MachineFacts input.machine) (ty : Kernel.«Type») :
    wp (is_usable input ty) fun usable => usable = true → Usable input ty := by
  wp_simp [is_usable]
  intro _ inside listed _ _
  exact ⟨listed ▸ facts.type _ inside, by omega⟩

theorem Usable.ext {one other : Kernel.«Type»} (first : Usable input one)
    (second : Usable input other) (same : one.number = other.number) : one = other := by
  rw [← first.listed, same, second.listed]

theorem usable_type_spec (knows : KnowsValues input known.values) (value : Nat) (site : Item) :
    wp (known.usable_type value site) fun _ => HasType input value := by
  wp_simp [Definitions.usable_type, knows.size]
  exact fun inside _ sized => ((knows.describes value inside).size sized).2

/-! ## Definers -/

/-- What holds of the values until the allocation is looked at. -/
structure Defining (input : Input) (values : Array Definition) :
    Prop extends KnowsValues input values where
  plain : ∀ value < input.values.size, values[value]!.is_remade = false ∧
    (values[value]!.definer = NONE → values[value]!.is_reassigned = false)

/-- `after` is `before` once it has taken in that `definer` assigns `value`. -/
structure Defines (input : Input) (definer value : Nat) (before after : Array Definition) :
    Prop where
  valid : Defining input after
  noted : Noted input definer after[value]!
  keeps : ∀ earlier other : Nat, Noted input earlier before[other]! →
    Noted input earlier after[other]!
  fresh : before[value]!.definer ≠ definer
  definers : ∀ other : Nat, after[other]!.definer = if other = value then definer
    else before[other]!.definer

theorem defined_once_here_spec {isConstant : Bool} (valid : Defining input known.values)
    (assigns : Assigns input definer value) (exists' : definer ≠ NONE)
    (typed : known.values[value]!.size ≠ 0) (constant : isConstant = true ↔
      IsConstantAt input definer) :
    wp (known.defined_once_here value definer isConstant site) fun after =>
      ∃ values, after = { known with values } ∧
        Defines input definer value known.values values := by
  have finish (values : Array Definition) (inside : value < known.values.size)
      (size : values.size = known.values.size)
      (allowed : known.values[value]!.definer ≠ NONE → known.values[value]!.definer ≠ definer ∧
        isConstant = false ∧ known.values[value]!.is_constant = false)
      (are : ∀ other : Nat, values[other]! = if other = value then
        ⟨definer, known.values[value]!.size, known.values[value]!.definer != NONE, isConstant,
          false⟩
        else known.values[other]!) : Defines input definer value known.values values := by
    have old := valid.describes value (valid.size ▸ inside)
    refine ⟨⟨⟨size.trans valid.size, fun other inside => ?_⟩, fun other inside => ?_⟩, ?_,
      fun earlier other noted => ?_, by grind, fun other => ?_⟩ <;> rw [are]
    · split
      · subst other
        exact ⟨old.size, fun _ => ⟨assigns, typed⟩, fun again =>
          have again := bne_iff_ne.1 again
          ⟨exists', _, (allowed again).1, (old.definer again).1⟩, by grind, nofun⟩
      · exact valid.describes other inside
    · have := valid.plain other inside; grind
    · rw [if_pos rfl]; exact ⟨exists', fun _ => rfl, constant.2⟩
    · split
      · have ⟨_, _, _⟩ := noted
        constructor <;> grind
      · exact noted
    · split <;> rfl
  wp_simp [Definitions.defined_once_here, Rust.join]
  intro inside
  have ⟨_, _⟩ := valid.plain value (valid.size ▸ inside)
  wp_intros
  all_goals
    refine ⟨_, rfl, finish _ inside (by simp only [size_set]) (by grind) fun other => ?_⟩
    simp only [get_set, size_set, inside, and_true, if_true]
    split <;> grind

end Proof

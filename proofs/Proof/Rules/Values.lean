import Proof.Calls
import Proof.Rules.Facts
/-! How `Definitions` comes to know the values: their types, definers and sources. -/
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
        exact ⟨old.size, fun _ => ⟨assigns, typed⟩, by grind, nofun⟩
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

/-! ## Sources -/

theorem IsCopy.trans {f : Spec.Function} {value middle origin : Nat} (first : f.IsCopy value middle)
    (second : f.IsCopy middle origin) : f.IsCopy value origin := by
  induction first with
  | itself => exact second
  | copy inside member same _ rest => exact .copy inside member same (rest second)

theorem KnowsSources.set {sources : Array Nat} {origin : Nat} (knows : KnowsSources input sources)
    (copy : (function input).IsCopy value origin ∧
      input.values[origin]!.ty = input.values[value]!.ty) :
    KnowsSources input (sources.set! value origin) := by
  refine ⟨(size_set ..).trans knows.1, fun other inside => ?_⟩
  rw [get_set]
  split
  · rename_i same; rwa [same.1]
  · exact knows.2 other inside

/-- Following `sources` leads from a value to `source`. -/
private inductive Leads (sources : Array Nat) (source : Nat) : Nat → Prop
  | there : Leads sources source source
  | link {value : Nat} : value < sources.size → Leads sources source sources[value]! →
    Leads sources source value

private theorem Leads.copy {sources : Array Nat} {source : Nat} (leads : Leads sources source value)
    (knows : KnowsSources input sources) :
    (function input).IsCopy value source ∧ input.values[source]!.ty = input.values[value]!.ty := by
  induction leads with
  | there => exact ⟨.itself _, rfl⟩
  | link inside _ rest =>
    have ⟨copy, same⟩ := knows.2 _ (knows.1 ▸ inside)
    exact ⟨IsCopy.trans copy rest.1, rest.2.trans same⟩

private theorem Leads.compress {sources : Array Nat} {source : Nat}
    (leads : Leads sources source value)
    (link : Nat) : Leads (sources.set! link source) source value := by
  induction leads with
  | there => exact .there
  | link inside _ rest =>
    refine .link (by rwa [size_set]) ?_
    rw [get_set]
    split
    · exact .there
    · exact rest

theorem copy_chain_spec (knows : KnowsSources input known.sources) :
    wp (known.copy_chain input) fun after =>
      ∃ sources, after = { known with sources } ∧ KnowsSources input sources := by
  let Valid (after : Definitions) := ∃ sources, after = { known with sources } ∧
    KnowsSources input sources
  wp_simp [Definitions.copy_chain]
  refine wp_forBelow (fun _ => Valid) ⟨_, rfl, knows⟩ ?_ fun _ valid =>
    wp_forBelow (fun _ => Valid) valid ?_ fun _ => id
  · rintro _ _ _ ⟨sources, rfl, knows⟩
    wp_steps [Definitions.copy_chain.loop1]
    · exact ⟨_, rfl, knows.set ⟨.itself _, rfl⟩⟩
    · exact ⟨_, rfl, knows⟩
  · rintro copy _ _ ⟨sources, rfl, knows⟩
    wp_simp [Definitions.copy_chain.loop2]
    intro _ _
    generalize input.operands[known.copies[copy]!]!.subject = output
    refine wp_while (fun state => ∀ source, Leads sources source state.1 →
      Leads sources source output)
      (fun _ => id) fun (source, _) reached => ?_
    wp_simp [Definitions.copy_chain.loop3]
    refine fun inside => ⟨fun _ _ _ _ _ _ leads => reached _ (.link inside leads), fun _ => ?_⟩
    refine wp_while (fun state => Valid state.1 ∧ Leads state.1.sources source state.2)
      ⟨⟨_, rfl, knows⟩, reached _ .there⟩ ?_
    rintro ⟨_, link⟩ ⟨⟨sources, ⟨⟩, knows⟩, leads⟩
    wp_simp [Definitions.copy_chain.loop4]
    refine ⟨fun _ _ _ => ⟨⟨_, rfl, knows.set (leads.copy knows)⟩, ?_⟩, fun _ => ⟨_, rfl, knows⟩⟩
    cases leads with
    | there => contradiction
    | link _ rest => exact rest.compress _

end Proof

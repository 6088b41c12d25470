import Spec.Legal
/-! `Legal` is decidable, so an example can be shown to meet it or not. -/
namespace Spec

/-- Decides an existential whose witness can only be `witness`. -/
def decideAt {α} {p : α → Prop} (witness : α) [Decidable (p witness)]
    (only : ∀ x, p x → x = witness) : Decidable (∃ x, p x) :=
  decidable_of_iff (p witness) ⟨(⟨_, ·⟩), fun ⟨x, holds⟩ => only x holds ▸ holds⟩

/-- Decides one field of a structure, and goes on to the `rest`. -/
def decideField {whole p : Prop} (field : whole → p) [Decidable p] (rest : p → Decidable whole) :
    Decidable whole :=
  if holds : p then rest holds else isFalse (holds ∘ field)

def Policy.number : Policy → Nat
  | .arg number | .out number | .tied number => number
  | _ => 0

def Place.number : Place → Nat
  | .reg number => number
  | _ => 0

deriving instance DecidableEq for Move

section Quantifiers
variable {α β : Type} {items : List α} {place : Place} {policy : Policy}
  {p : Nat → Prop} [DecidablePred p] {q : Nat → Nat → Prop} [DecidableRel q]

instance : Decidable (∃ reg, place = .reg reg ∧ p reg) :=
  decideAt place.number (by rintro _ ⟨rfl, _⟩; rfl)

instance {first : Prop} [Decidable first] : Decidable (∀ reg, first → place = .reg reg → p reg) :=
  decidable_of_iff (first → ¬∃ reg, place = .reg reg ∧ ¬p reg) (by grind)

instance : Decidable (∃ offset, policy = .arg offset ∧ p offset) :=
  decideAt policy.number (by rintro _ ⟨rfl, _⟩; rfl)

instance : Decidable (∃ offset, policy = .out offset ∧ p offset) :=
  decideAt policy.number (by rintro _ ⟨rfl, _⟩; rfl)

instance {first : Prop} [Decidable first] : Decidable (∃ input, first ∧ policy = .tied input ∧ p input) :=
  decideAt policy.number (by rintro _ ⟨_, rfl, _⟩; rfl)

instance {other : Option Place} :
    Decidable (∃ before reg, place = .reg reg ∧ other = some (.reg before) ∧ q before reg) :=
  decideAt (other.getD .nowhere).number (by rintro _ ⟨_, _, rfl, _⟩; rfl)

instance {group : Group} {one : Nat} : Decidable (∃ other, group =
    [⟨.place (.reg one), .reg other, none, true⟩, ⟨.place (.reg other), .reg one, none, true⟩] ∧
      p other) :=
  decideAt ((group[0]?.map (·.target.number)).getD 0) (by rintro _ ⟨rfl, _⟩; rfl)

instance {group : Group} : Decidable (∃ one other, group =
    [⟨.place (.reg one), .reg other, none, true⟩, ⟨.place (.reg other), .reg one, none, true⟩] ∧
      q one other) :=
  decideAt ((group[1]?.map (·.target.number)).getD 0) (by rintro _ ⟨_, rfl, _⟩; rfl)

instance {r : Nat → α → Prop} [∀ k x, Decidable (r k x)] : Decidable (∀ k, ∀ x ∈ items[k]?, r k x) :=
  decidable_of_iff (∀ k < items.length, ∀ x ∈ items[k]?, r k x) (by grind)

instance {pairs : List (α × β)} {r : Nat → α → β → Prop} [∀ k x y, Decidable (r k x y)] :
    Decidable (∀ k x y, pairs[k]? = some (x, y) → r k x y) :=
  decidable_of_iff (∀ k, ∀ pair ∈ pairs[k]?, r k pair.1 pair.2) (by simp)

instance {r : α → α → Prop} [DecidableRel r] :
    Decidable (∀ j k : Nat, j ≠ k → ∀ x ∈ items[j]?, ∀ y ∈ items[k]?, r x y) :=
  decidable_of_iff (∀ j : Nat, ∀ x ∈ items[j]?, ∀ k : Nat, ∀ y ∈ items[k]?, j ≠ k → r x y)
    ⟨fun h j k ne x one y two => h j x one k y two ne, fun h j x one k y two ne => h j k ne x one y two⟩

instance {roots : List Root} {r : Nat → Place → Place → Prop} [∀ v x y, Decidable (r v x y)] :
    Decidable (∀ value place base, .value value place base ∈ roots → r value place base) :=
  decidable_of_iff (roots.all fun | .value v x y => r v x y | _ => true) (by grind)

instance {roots : List Root} {r : Nat → Place → Prop} [∀ k x, Decidable (r k x)] :
    Decidable (∀ k place, .temp k place ∈ roots → r k place) :=
  decidable_of_iff (roots.all fun | .temp k x => r k x | _ => true) (by grind)

end Quantifiers

variable {m : Machine} {f : Function} {a : Allocation}

/-- Unfolds a definition, and decides each of its cases. -/
local macro "by_cases_of" name:ident : tactic =>
  `(tactic| (unfold $name; repeat' first | infer_instance | split | dsimp only))

instance {stop} : Decidable (f.Reaches .arg stop) := by by_cases_of Function.Reaches
instance {stop} : Decidable (f.Reaches .out stop) := by by_cases_of Function.Reaches
instance {ty reg} : Decidable (m.IsRegisterFor ty reg) := by by_cases_of Machine.IsRegisterFor
instance {size place} : Decidable (SlotFits m f a size place) := by by_cases_of SlotFits
instance {value} : Decidable (f.IsConstant value) := by by_cases_of Function.IsConstant
instance {ty may place} : Decidable (AnyAllows m f a ty may place) := by by_cases_of AnyAllows
instance {x i y j} : Decidable (m.Disturbs x i y j) := by by_cases_of Machine.Disturbs
instance {isSource place} : Decidable (m.MayMove isSource place) := by by_cases_of Machine.MayMove

instance {inst operands k operand place} : Decidable (FitsPolicy m f a inst operands k operand place) := by
  unfold FitsPolicy
  cases operand.policy <;> infer_instance

instance {inst operands} : Decidable (OperandsLegal m f a inst operands) :=
  decideField OperandsLegal.fits_policy fun p => decideField OperandsLegal.writes_disjoint fun q =>
  decideField OperandsLegal.early_writes_apart fun r => decideField OperandsLegal.recovered_holds fun s =>
  decideField OperandsLegal.output_unclobbered fun t => isTrue ⟨p, q, r, s, t⟩

instance {step} : Decidable (MoveLegal m f a step) := by by_cases_of MoveLegal

instance {group} : Decidable (GroupLegal m f a group) :=
  decideField GroupLegal.moves fun p => decideField GroupLegal.alone fun q =>
  decideField GroupLegal.group_disjoint fun r => decideField GroupLegal.exchange fun s =>
  isTrue ⟨p, q, r, s⟩

instance {number} : Decidable (StackMapLegal m f a number) :=
  decideField StackMapLegal.root_fits fun p => decideField StackMapLegal.temp_fits fun q =>
  decideField StackMapLegal.temps_listed fun r => decideField StackMapLegal.live_fits fun s =>
  isTrue ⟨p, q, r, s⟩

instance : Decidable (Legal m f a) :=
  decideField Legal.location_count fun o =>
  decideField Legal.operands fun p => decideField Legal.moves fun q => decideField Legal.edges fun r =>
  decideField Legal.given_edges fun s => decideField Legal.in_place fun t =>
  decideField Legal.safepoint_shape fun u => decideField Legal.stack_maps fun v =>
  decideField Legal.label_fits fun w => decideField Legal.prologue_saves fun x =>
  decideField Legal.prologue_aligns fun y => decideField Legal.copy_chain fun z =>
  isTrue ⟨o, p, q, r, s, t, u, v, w, x, y, z⟩

end Spec

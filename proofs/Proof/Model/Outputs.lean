import Proof.Model.Operands
/-! The outputs of an instruction: what the machine writes for each, and where each is staged. -/
namespace Proof.Setting
open Kernel hiding place
open Spec.Decode
open Spec (Row Store Choice Position Role)
open Spec.Allocated (State)
open Spec.Source (Values)

variable (c : Setting)

abbrev operandsOf (number : Nat) : Span := c.input.insts[number]!.operands

def mannerOf (here : Position) (it : Operand) : Manner :=
  manner (typeOf c.input it) (!(c.startsEntry here || it.policy == .Given) &&
    !c.m.clobbersPlace (c.f.inst here.inst).clobbers (place it.place))

/-- The bytes that the machine gives the output `value`. -/
def computed (number : Nat) (choice : Choice) (inputs : Nat → Row) (value : Nat) : Row :=
  if (c.f.inst number).isConstant then c.meaning.constantRow c.f value
  else if (c.f.inst number).isPure then c.meaning.pure number inputs value
  else fun i => choice.result value i

/-- The machine's write of the output `it`. -/
abbrev writeOf (here : Position) (choice : Choice) (inputs : Nat → Row) (it : Operand) :
    Spec.Write :=
  written it.place (it.slot_size (typeOf c.input it)) (c.mannerOf here it)
    (c.computed here.inst choice inputs it.subject)

def writeOne (here : Position) (choice : Choice) (roles : Role → Bool) (state : State)
    (it : Operand) : State :=
  if !roles (role it.role) then state
  else if role it.role = .temp then c.spoil state (place it.place)
    (it.slot_size (typeOf c.input it))
  else state.write c.meaning (c.writeOf here choice state.inputs it)

/-- `writeOperands`, as far as the operand `stop`. -/
def wrote (here : Position) (choice : Choice) (roles : Role → Bool) (state : State) (stop : Nat) :
    State :=
  (items c.input.operands ⟨(c.operandsOf here.inst).start, stop⟩).foldl
    (c.writeOne here choice roles) state

/-- The roles that `finish` writes. -/
abbrev lastRoles (number : Nat) : Role → Bool :=
  if (c.f.inst number).returnsTwice then Role.isOutput else (· = .output)

/-- The source's bytes for the output `at'`. -/
abbrev resultAt (number : Nat) (choice : Choice) (values : Values) (at' : Nat) : Row :=
  Spec.Source.result c.f c.meaning number choice values (c.operandAt number at')

/-- Those outputs of the instruction `number` are staged that are `Chosen`. -/
def AreStaged (number : Nat) (choice : Choice) (values : Values) (Chosen : Nat → Prop)
    (γ : Contents Payload) : Prop :=
  ∀ at', Within (c.operandsOf number) at' → c.input.operands[at']!.is OUTPUTS = true → Chosen at' →
    c.IsStaged number choice values γ at'

variable {c} {t : Stage} {model : Model} {state : State} {Φ : Contents Payload → Prop}
  {here : Position}
  {choice : Choice} {roles : Role → Bool} {number k value : Nat} {values : Values}
  {inputs : Nat → Row}

theorem writeOperands_eq : Spec.Allocated.writeOperands c.f c.a c.meaning here choice roles state =
    c.wrote here choice roles state (c.operandsOf here.inst).end := by
  simp only [Spec.Allocated.writeOperands, operands_eq, List.foldl_map, wrote]
  refine congrArg (List.foldl · _ _) (funext fun state => funext fun it => ?_)
  simp only [placed, operand_slotSize, writeOne, writeOf, mannerOf]
  cases is : it.policy <;> simp only [operand, policy, is] <;> rfl

theorem wrote_start : c.wrote here choice roles state (c.operandsOf here.inst).start = state := by
  rw [wrote, items_nil (Nat.le_refl _)]; rfl

theorem wrote_succ (low : (c.operandsOf here.inst).start ≤ k) :
    c.wrote here choice roles state (k + 1) =
    c.writeOne here choice roles (c.wrote here choice roles state k) c.input.operands[k]! := by
  rw [wrote, items_snoc low, List.foldl_append]; rfl

theorem wrote_inputs : (c.wrote here choice roles state k).inputs = state.inputs := by
  refine List.foldlRecOn (motive := fun after : State => after.inputs = state.inputs) _ _ rfl
    fun _ same _ _ => ?_
  unfold writeOne spoil
  repeat' split
  all_goals first | exact same | exact touch_inputs.trans same

theorem writeOne_skip {it : Operand} (other : roles (role it.role) = false) :
    c.writeOne here choice roles state it = state := if_pos (by rw [other]; rfl)

theorem writeOne_output {it : Operand} (chosen : roles (role it.role) = true)
    (output : (role it.role).isOutput = true) :
    c.writeOne here choice roles state it = state.write c.meaning
      (c.writeOf here choice state.inputs it) := by
  rw [writeOne, if_neg (by simp [chosen]), if_neg fun is => by rw [is] at output; cases output]

theorem write_elsewhere {it : Place} {size manner bytes} (elsewhere : it.is_storage = false) :
    state.write c.meaning (written it size manner bytes) = state := by
  obtain ⟨area, _⟩ := it
  cases area <;> first | (cases elsewhere; done) | rfl

theorem written_last_eq {it : Operand} (has : HasRole it) :
    it.is (written_last c.input.insts[number]!) = c.lastRoles number (role it.role) := by
  unfold written_last lastRoles Operand.is
  rw [show (c.f.inst number).returnsTwice = c.input.insts[number]!.has RETURNS_TWICE from rfl]
  cases c.input.insts[number]!.has RETURNS_TWICE <;> refine has.cases (claim :=
    fun bit => (bit &&& _ != 0) = (if _ = true then Role.isOutput else _) (role bit)) (by decide)

theorem lastRoles_output {role : Role} (last : c.lastRoles number role = true) :
    role.isOutput = true := by
  unfold lastRoles at last
  split at last
  · exact last
  · rw [of_decide_eq_true last]; rfl

/-! ## Places -/

/-- An instruction is dropped, or its places are legal. -/
theorem dropped_or_placed (inside : number < c.input.insts.size)
    (within : Within (c.operandsOf number) k) :
    (c.f.inst number).isPure = true ∧ (∀ p ∈ c.a.places number, p = .nowhere) ∧
    place c.input.operands[k]!.place = .nowhere ∨
      c.Placed number k (place c.input.operands[k]!.place) :=
  have member := mem_items.2 ⟨k, within, rfl⟩
  (c.accepted.legal.operands number inside).imp
    (.imp_right fun all =>
    ⟨all, all _ (List.mem_map_of_mem (f := fun it : Operand => place it.place) member)⟩)
    fun legal => placed_of_legal inside within legal
      (by rw [operands_eq]; exact List.mem_map_of_mem member)

theorem operand_bounds (inside : number < c.input.insts.size)
    (within : Within (c.operandsOf number) k) :
    c.InBounds (c.input.operands[k]!.slot_size (typeOf c.input c.input.operands[k]!))
      (place c.input.operands[k]!.place) := by
  rcases dropped_or_placed inside within with ⟨_, _, is⟩ | placed
  · rw [is]; trivial
  · exact operand_slotSize .. ▸ placed.bounds

theorem operand_writable (inside : number < c.input.insts.size)
    (within : Within (c.operandsOf number) k)
    (writes : (role c.input.operands[k]!.role).isWrite = true)
    (storage : c.input.operands[k]!.place.is_storage = true)
    (phase : Phase) : c.Writable phase (place c.input.operands[k]!.place) := by
  have other : place c.input.operands[k]!.place ≠ .nowhere ∧ ∀ value,
      place c.input.operands[k]!.place ≠ .constant value := by
    generalize c.input.operands[k]!.place = it at storage
    obtain ⟨area, _⟩ := it
    cases area <;> first | (cases storage; done) | exact ⟨nofun, nofun⟩
  have placed := (dropped_or_placed inside within).resolve_left (other.1 ·.2.2)
  simpa only [other, and_false, or_false] using placed.writable writes phase

theorem IsOutput.role_eq (output : c.IsOutput number k value) :
    (role c.input.operands[k]!.role).isOutput = true :=
  (c.facts.shape.typed output.inside output.within).role.roles.outputs ▸ output.is

theorem IsOutput.writable (output : c.IsOutput number k value)
    (storage : c.input.operands[k]!.place.is_storage = true)
    (phase : Phase) : c.Writable phase (place c.input.operands[k]!.place) :=
  operand_writable output.inside output.within
    (by rw [Role.isWrite, output.role_eq]; rfl) storage phase

theorem IsOutput.ty_eq (output : c.IsOutput number k value) :
    (c.operandAt number k).ty = c.f.ty value :=
  congrArg ty output.type_eq

theorem renaming_role (inside : number < c.input.insts.size)
    (within : Within (c.operandsOf number) k)
    (renames : c.input.operands[k]!.is_renaming = true) : c.input.operands[k]!.role = OUTPUT := by
  have ⟨_, shape⟩ := c.facts.shape.of_inst inside
  have suits := shape.policy k within
  cases is : c.input.operands[k]!.policy <;> simp only [PolicyShape, is] at suits <;>
    first | exact suits.1 | simp [Operand.is_renaming, is] at renames

/-! ## Bytes -/

theorem IsOutput.short (output : c.IsOutput number k value) (i : Nat)
    (beyond : (c.f.ty value).size ≤ i) :
    c.resultAt number choice values k i = none := take_beyond _ (output.ty_eq ▸ beyond)

theorem IsOutput.result_eq (output : c.IsOutput number k value)
    (computes : c.input.operands[k]!.is_renaming = false) :
    c.resultAt number choice values k =
      (c.computed number choice (Spec.Source.inputs (c.f.inst number) values) value).take
      (c.f.ty value).size := by
  rw [← output.ty_eq, ← output.subject]
  cases is : c.input.operands[k]!.policy <;>
    first
    | (simp [Operand.is_renaming, is] at computes; done)
    | (simp only [resultAt, Spec.Source.result, operandAt, operand, policy, is]; rfl)

theorem IsOutput.computed_covers (output : c.IsOutput number k value)
    (computes : c.input.operands[k]!.is_renaming = false)
    (storage : c.input.operands[k]!.place.is_storage = true)
    (has : c.HasInputs number values inputs) :
    (c.computed number choice inputs value).Covers (c.resultAt number choice values k) := by
  rw [output.result_eq computes]
  refine covers_trans ?_ (covers_take _ _)
  unfold computed
  repeat' split
  all_goals try exact covers_refl _
  refine c.meaning.pure_covers _ _ _ _
    (has ‹_› ⟨_, List.mem_map_of_mem (f := fun it : Operand => place it.place)
    (mem_items.2 ⟨k, output.within, rfl⟩), fun is => ?_⟩)
  simp [Place.is_storage, Place.is_memory, place_nowhere.1 is] at storage

theorem output_manner_spec (output : c.IsOutput here.inst k value) :
    wp (output_manner c.input c.known c.input.insts[here.inst]! c.input.operands[k]!
      (c.startsEntry here)) (· = c.mannerOf here c.input.operands[k]!) := by
  unfold output_manner mannerOf
  rw [output.type_eq, output.subject]
  cases c.startsEntry here || c.input.operands[k]!.policy == .Given <;> wp_simp
  exact fun _ => (clobbers_spec c.facts output.inside _).mono fun _ is => by rw [is]

theorem At.write_output (at' : c.At t model state Φ) (output : c.IsOutput here.inst k value)
    {source : Extent}
    (computes : c.input.operands[k]!.is_renaming = false)
    (ghosts : c.AreGhosts source (c.f.ty value).size)
    (holds : ∀ σ, c.Remembers σ t.values t.snapshots → Φ (c.staged σ) →
    c.HasInputs here.inst values state.inputs ∧
      c.Holds σ source.first source.len (c.f.ty value) (c.resultAt here.inst choice values k)) :
    wp (model.write_output c.input c.known c.input.insts[here.inst]! k source (c.startsEntry here))
      (c.At t · (state.write c.meaning (c.writeOf here choice state.inputs c.input.operands[k]!))
      Φ) := by
  wp_simp [Model.write_output]
  refine fun _ => ⟨fun storage _ => ?_, fun elsewhere => by rwa [write_elsewhere elsewhere]⟩
  wp_call output_manner_spec output with _ rfl
  rw [show c.input.values[c.input.operands[k]!.subject]!.ty = typeOf c.input c.input.operands[k]! by
    rw [output.type_eq, output.subject]]
  refine at'.write (operand_bounds output.inside output.within) (output.writable storage _)
    (by rw [mannerOf, output.type_eq]; exact ghosts.measures) ghosts.apart
    fun _ _ σ _ remembers also => ?_
  have ⟨has, holds⟩ := holds σ remembers also
  exact holds.offers ghosts (output.subject ▸ output.computed_covers computes storage has)

/-! ## Staging -/

variable {γ old : Contents Payload} {Chosen More : Nat → Prop}

theorem stagedAt_succ (low : (c.operandsOf number).start ≤ k) : c.stagedAt number (k + 1) =
    c.stagedAt number k + if c.input.operands[k]!.is OUTPUTS
      then c.base.values[c.input.operands[k]!.subject]!.len else 0 :=
  cellsOf_succ low

theorem AreStaged.mono (staged : c.AreStaged number choice values Chosen γ)
    (imp : ∀ k, Within (c.operandsOf number) k → More k → Chosen k) :
    c.AreStaged number choice values More γ :=
  fun k within output more => staged k within output (imp k within more)

/-- The outputs have ghosts of their own. -/
theorem AreStaged.add (staged : c.AreStaged number choice values Chosen old)
    (output : c.IsOutput number k value)
    (same : ∀ j, j < c.stagedAt number k ∨ c.stagedAt number k + c.base.values[value]!.len ≤ j →
    γ j = old j)
    (new : c.IsStaged number choice values γ k) :
    c.AreStaged number choice values (fun j => Chosen j ∨ j = k) γ := by
  intro j within is chosen
  by_cases last : j = k
  · exact last ▸ new
  refine (staged j within is (chosen.resolve_right last)).congr fun i _ => same _ ?_
  have one := fun below => cellsOf_le (model := c.base) (test := (·.is OUTPUTS)) (stop :=
    k) within.1 below is
  have two := fun below => cellsOf_le (model := c.base) (test := (·.is OUTPUTS)) (stop :=
    j) output.within.1 below output.is
  rw [output.subject] at two
  unfold stagedAt operandsOf at *
  omega

end Proof.Setting

import Proof.Flow.Block
/-! `Flow::leave` proves the claims and lemmas of an edge's target. It builds a substitution that
takes each own token of the target to the token that arrives for it. -/
namespace Proof.Flow
open Kernel

variable (p : Program) (cert : Certificate)

/-- The cell whose contents `claim` is about, before the edge. -/
def claimSource (edge : Program.Edge) (claim : Claim) : Nat :=
  if claim.phi = NONE then claim.cell else p.passed[edge.passed + claim.phi]!

/-- `arrival` proves the target's claims up to `stop` from `facts`. -/
structure Arrives (facts : Nat → Nat → Prop) (edge : Program.Edge) (stop : Nat) (arrival : Nat → Nat) :
    Prop where
  older : ∀ token, Older p.blocks[edge.target]!.ops.start cert.claim_ends[edge.target - 1]! token →
    arrival token = token
  plain : ∀ token, token % 2 = 0 → arrival token % 2 = 0
  claims : ∀ index, cert.claim_ends[edge.target - 1]! ≤ index → index < stop →
    Older p.blocks[edge.target]!.ops.start stop cert.claims[index]!.token ∧
    facts (claimSource p edge cert.claims[index]!) (arrival cert.claims[index]!.token) ∧
    (arrival cert.claims[index]!.token = 0 → cert.claims[index]!.cell < p.storage_end)

/-- All that `leave` checks of an edge out of `block`. -/
structure Leaves (facts : Nat → Nat → Prop) (block : Nat) (edge : Program.Edge) : Prop where
  inside : 0 < edge.target ∧ edge.target < p.blocks.size
  dominated : ∀ above < edge.target, edge.target < p.blocks[above]!.end →
    above ≤ block ∧ block < p.blocks[above]!.end
  loops : block < edge.target ∨ block ≤ p.blocks[edge.target]!.last
  proved : ∃ arrival, Arrives p cert facts edge cert.claim_ends[edge.target]! arrival ∧
    ∀ value place, HasLemma cert edge.target value place → value ≠ 0 ∧
      Older p.blocks[edge.target]!.ops.start cert.claim_ends[edge.target]! value ∧
      Older p.blocks[edge.target]!.ops.start cert.claim_ends[edge.target]! place ∧
      Justified (Lemmas p cert block) (arrival value) (arrival place)

/-- `arrived` has what arrives for each own token up to `stop`. -/
def Recorded (target stop : Nat) (arrived : Array Nat) (arrival : Nat → Nat) : Prop :=
  cert.claim_ends[target - 1]! + arrived.size = stop ∧ ∀ offset < arrived.size,
    let index := cert.claim_ends[target - 1]! + offset
    cert.claims[index]!.token / 2 = 2 * index + 3 → arrival cert.claims[index]!.token = arrived[offset]!

variable {p cert} {block stop : Nat} {flow : Kernel.Flow} {facts : Nat → Nat → Prop}
  {edge : Program.Edge} {arrival : Nat → Nat}

theorem and_claimed (token : Nat) : token &&& 2 = token / 2 % 2 * 2 := by
  have half := @Nat.and_div_two token 2
  have low := @Nat.and_mod_two_pow token 2 1
  simp only [Nat.reduceDiv, Nat.and_one_is_mod, Nat.pow_one, Nat.mod_self, Nat.and_zero] at half low
  omega

theorem or_traced (token : Nat) : token ||| 1 = token / 2 * 2 + 1 := by
  have half := @Nat.or_div_two token 1
  have low := @Nat.or_mod_two_eq_one token 1
  simp only [Nat.reduceDiv, Nat.or_zero, Nat.reduceMod, or_true, iff_true] at half low
  omega

theorem arriving_spec (arrives : Arrives p cert facts edge stop arrival)
    (recorded : Recorded cert edge.target stop flow.arrived arrival) (wanted : Nat) :
    wp (flow.arriving p cert edge.target wanted) fun found =>
      found = arrival wanted ∧ Older p.blocks[edge.target]!.ops.start stop wanted := by
  have older := arrives.older wanted
  have own := recorded.2 (wanted / 4 - 1 - cert.claim_ends[edge.target - 1]!)
  have size := recorded.1
  unfold Older at *
  wp_steps [Flow.arriving, Certificate.claims_of, Kernel.token, CLAIMED, and_claimed] <;> try omega
  rename_i same _ _
  simp only [Nat.add_sub_cancel' ‹_ ≤ wanted / 4 - 1›, same] at own
  omega

theorem Arrives.copy (arrives : Arrives p cert facts edge stop arrival)
    (older : Older p.blocks[edge.target]!.ops.start (stop + 1) cert.claims[stop]!.token)
    (fact : facts (claimSource p edge cert.claims[stop]!) (arrival cert.claims[stop]!.token))
    (known : arrival cert.claims[stop]!.token = 0 → cert.claims[stop]!.cell < p.storage_end) :
    Arrives p cert facts edge (stop + 1) arrival := by
  refine ⟨arrives.older, arrives.plain, fun index low _ => ?_⟩
  by_cases last : index = stop
  · subst last; exact ⟨older, fact, known⟩
  · exact (arrives.claims index low (by omega)).imp_left (·.mono (Nat.le_refl _) (by omega))

theorem Arrives.own (arrives : Arrives p cert facts edge stop arrival) {own found : Nat}
    (low : cert.claim_ends[edge.target - 1]! ≤ stop) (isOwn : own / 2 = 2 * stop + 3)
    (plain : own % 2 = 0 → found % 2 = 0) :
    Arrives p cert facts edge stop fun token => if token = own then found else arrival token := by
  refine ⟨fun token older => ?_, fun token even => ?_, fun index low high => ?_⟩
  · rw [if_neg (by unfold Older at older; omega), arrives.older token older]
  · have := arrives.plain token even
    split <;> omega
  · have old := arrives.claims index low high
    rwa [if_neg (by have := old.1; unfold Older at this; omega)]

theorem claim_spec (within : InBlock p block flow)
    (arrives : Arrives p cert (Believes p block flow) edge stop arrival)
    (recorded : Recorded cert edge.target stop flow.arrived arrival) :
    wp (Flow.leave.loop1 p cert edge edge.target stop cert.claims[stop]! flow) fun flow' =>
      ∃ arrived arrival, flow' = { flow with arrived } ∧
        Arrives p cert (Believes p block flow) edge (stop + 1) arrival ∧
        Recorded cert edge.target (stop + 1) arrived arrival := by
  have ⟨size, earlier⟩ := recorded
  rw [Flow.leave.loop1, wp_bind]
  refine wp.mono (post := (· = claimSource p edge cert.claims[stop]!))
    (by wp_simp [claimSource]; grind) ?_
  rintro _ rfl
  wp_simp [Kernel.token]
  wp_call token_spec within _ with found believed _ _ _
  refine wp_join (fun found => ∃ arrival, Arrives p cert (Believes p block flow) edge (stop + 1) arrival ∧
    Recorded cert edge.target stop flow.arrived arrival ∧ arrival cert.claims[stop]!.token = found) ?_ ?_
  · have own found (isOwn : cert.claims[stop]!.token / 2 = 2 * stop + 3)
        (believed : Believes p block flow (claimSource p edge cert.claims[stop]!) found)
        (plain : cert.claims[stop]!.token % 2 = 0 → found % 2 = 0)
        (known : found = 0 → cert.claims[stop]!.cell < p.storage_end) :
        ∃ arrival, Arrives p cert (Believes p block flow) edge (stop + 1) arrival ∧
          Recorded cert edge.target stop flow.arrived arrival ∧
            arrival cert.claims[stop]!.token = found := by
      refine ⟨_, (arrives.own (by omega) isOwn plain).copy (by unfold Older; omega)
        (by simpa using believed) (by simpa using known), ⟨size, fun offset inside isOwn => ?_⟩, by simp⟩
      exact (if_neg (by omega)).trans (earlier offset inside isOwn)
    wp_simp [TRACED, CLAIMED, UNKNOWN, UNDEFINED, or_traced, Nat.and_one_is_mod]
    refine ⟨fun _ known => (arriving_spec arrives recorded _).mono ?_, fun _ => ⟨?_, ?_⟩⟩
    · rintro _ ⟨rfl, older⟩ rfl
      exact ⟨arrival, arrives.copy (older.mono (Nat.le_refl _) (by omega)) believed (absurd · known),
        recorded, rfl⟩
    · exact fun _ isStorage => own 0 (by omega) (.inl rfl) (fun _ => rfl) fun _ => isStorage
    · exact fun _ => own found (by omega) believed (by omega) (by omega)
  · intro found ⟨arrival, arrives, ⟨_, earlier⟩, arrived⟩
    refine ⟨_, arrival, rfl, arrives, by simp; omega, fun offset inside => ?_⟩
    simp only [get_push, Array.size_push] at inside ⊢
    split
    · subst offset; rw [size]; exact fun _ => arrived
    · exact earlier offset (by omega)

theorem leave_spec (within : InBlock p block flow) (edge : Program.Edge) :
    wp (flow.leave p cert edge) fun flow' => (∃ arrived, flow' = { flow with arrived }) ∧
      Leaves p cert (Believes p block flow) block edge := by
  have tree := within.tree
  have number := within.number
  rw [Flow.leave, wp_bind, wp_index]
  refine fun inside => wp_bind.2 (wp.mono (post := fun holds : Bool => holds → edge.target ≠ 0 ∧
    flow.parents[edge.target]! ≤ block ∧ block < p.blocks[flow.parents[edge.target]!]!.end)
    ?_ fun _ dominated => ?_)
  · wp_simp; grind
  refine wp_bind.2 (wp_certified.2 fun holds => wp_bind.2 ?_)
  replace dominated := dominated holds
  refine wp.mono (post := fun holds : Bool => holds → block < edge.target ∨ block ≤ p.blocks[edge.target]!.last)
    (by wp_simp; grind) fun _ loops => ?_
  rw [tree.1] at inside
  wp_simp [Certificate.claims_of, Certificate.lemmas_of]
  intro holds _ _ _
  refine wp_forEach (fun stop flow' => ∃ arrived arrival, flow' = { flow with arrived } ∧
    Arrives p cert (Believes p block flow) edge stop arrival ∧
    Recorded cert edge.target stop arrived arrival)
    ⟨_, id, rfl, ⟨fun _ _ => rfl, fun _ => id, by omega⟩, by simp [Recorded]⟩ ?_ ?_
  · rintro _ _ _ _ _ ⟨arrived, _, rfl, arrives, recorded⟩
    exact claim_spec (flow := { flow with arrived }) ⟨number, within.2, within.3, tree⟩ arrives recorded
  rintro _ _ _ ⟨arrived, arrival, rfl, arrives, recorded⟩ _ _ _
  have arriving := arriving_spec (flow := { flow with arrived }) arrives recorded
  refine wp_forChecks (fun index => cert.lemmas[index]!.value ≠ 0 ∧
    Older p.blocks[edge.target]!.ops.start cert.claim_ends[edge.target]! cert.lemmas[index]!.value ∧
    Older p.blocks[edge.target]!.ops.start cert.claim_ends[edge.target]! cert.lemmas[index]!.place ∧
    Justified (Lemmas p cert block) (arrival cert.lemmas[index]!.value) (arrival cert.lemmas[index]!.place))
    (fun index _ _ => ?_) fun lemmas => ⟨⟨_, rfl⟩, by omega, ?_, loops holds, arrival, arrives, ?_⟩
  · wp_simp [Flow.leave.loop2]
    intro _
    wp_call arriving _ with _ ⟨rfl, value⟩
    wp_call arriving _ with _ ⟨rfl, place⟩ known
    exact (holds_spec (flow := { flow with arrived }) ⟨number, within.2, within.3, tree⟩ _ _).mono
      fun _ justified holds => ⟨known, value, place, justified holds⟩
  · intro above before dominates
    have := tree.nest before inside dominates
    omega
  · rintro _ _ ⟨_, index, low, high, rfl, rfl⟩
    exact lemmas index low high

end Proof.Flow

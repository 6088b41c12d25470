import Regproof.Checker
import Regproof.Soundness.Rules

/-! The rules' lemmas, chained through a line, a step and a run. The theorem is at the end. -/

namespace Regproof

variable {Bits : Type} {m : Machine} {f : Function} {w : World Bits} {claims : Claims}
  {before after : Demands} {env : Env Bits} {store : Store Bits}

theorem mapError_ok {ε α : Type} {x : Except ε α} {g : ε → ε} {a : α}
    (ok : x.mapError g = .ok a) : x = .ok a := by
  cases x <;> simp_all [Except.mapError]

theorem exec_pool (pool : Pool w store) (line : Line) (junk : Moment → Store Bits)
    (trace : Trace Bits) : Pool w (Allocated.exec m f w junk line store trace).1 := by
  intro c size
  have apart (l : Loc) : m.overlap l ⟨.constant c, size⟩ = false := by simp [Machine.overlap]
  have nothing {α : Type} (xs : List α) : xs.filter (fun _ => false) = [] := by simp
  cases line <;>
    simp [Allocated.exec, Allocated.move, Allocated.write, Allocated.collect, Allocated.destroy,
      Inst.unlisted, Inst.clobbered, Machine.expires, apart, nothing, pool c size]

theorem line_sound {line : Line} (ok : Rule.line m f line after = .ok before)
    (constants : Constants f w env) (holds : Holds before env store)
    (junk : Moment → Store Bits) (trace : Trace Bits) :
    let ssa := Ssa.exec f w line env trace
    let allocated := Allocated.exec m f w junk line store trace
    allocated.2 = ssa.2 ∧ Constants f w ssa.1 ∧ Holds after ssa.1 allocated.1 := by
  cases line with
  | moves n group => exact ⟨rfl, constants, carry_sound (mapError_ok ok) holds⟩
  | inst n i =>
    have ok := mapError_ok ok
    simp only [Rule.instruction, bind_ok] at ok
    obtain ⟨_, shape, _, define, _, redefine, _, copy, _, readLate, _, writeOutputs, _, collect,
      _, readRoots, _, keepLive, _, clobber, _, expire, _, dropTemps, _, readInputs, _, writeTemps,
      _, writeEarly, readAll⟩ := ok
    obtain ⟨holds, start⟩ := read_sound readAll holds
    simp only [Ssa.exec, Allocated.exec, start]
    generalize Event.saw n .start (Ssa.see env i.reads) :: trace = trace
    have holds := write_sound (junk := junk .early) (output := w.output i trace) writeEarly holds
    have holds := temps_sound (junk := junk .early) writeTemps holds
    obtain ⟨holds, inputs⟩ := read_sound readInputs holds
    have holds := temps_sound (junk := junk .clobber) dropTemps holds
    have holds := expire_sound (junk := junk .clobber) expire holds
    have holds := clobber_sound (junk := junk .clobber) clobber holds
    have holds := keep_live_sound (junk := junk .clobber) keepLive holds
    obtain ⟨holds, roots⟩ := read_sound readRoots holds
    rw [inputs, roots]
    generalize w.relocate _ = relocate
    have holds := collect_sound (junk := junk .collect) (relocate := relocate) collect holds
    have constants := collect_constants (relocate := relocate) (i := i) constants
    have holds := write_sound (junk := junk .outputs) (output := w.output i trace)
      writeOutputs holds
    obtain ⟨holds, late⟩ := read_sound readLate holds
    obtain ⟨rfl, copied, defined⟩ := constant_shape_sound shape constants trace
    refine ⟨by rw [late], defined,
      define_sound define redefine (fun h mem => ?_) copied defined (copy_sound copy holds)⟩
    simp only [Inst.delivered, List.mem_append, List.mem_filter, Inst.deliversEarly,
      decide_eq_true_eq] at mem
    rcases mem with ⟨-, alone⟩ | ⟨-, alone⟩ <;> unfold touching at alone <;>
      simp only [Allocated.write, Allocated.collect, Allocated.destroy, alone,
        Bool.false_eq_true, if_true, if_false]

theorem forM_ok {ε α : Type} {xs : List α} {k : α → Except ε Unit} (ok : xs.forM k = .ok ()) :
    ∀ x ∈ xs, k x = .ok () := by
  induction xs with
  | nil => simp
  | cons x xs ih =>
    obtain ⟨_, head, tail⟩ := bind_ok.1 ok
    exact List.forall_mem_cons.2 ⟨head, ih tail⟩

theorem discard_ok {ε α : Type} {x : Except ε α} (ok : discard x = .ok ()) : ∃ a, x = .ok a := by
  cases x with
  | ok a => exact ⟨a, rfl⟩
  | error _ => cases ok

theorem join_sound {edges : List Edge} (ok : edges.foldlM (joinEdge f claims) after = .ok before)
    (holds : Holds before env store) :
    Holds after env store ∧ ∀ e ∈ edges, ∃ claimed D,
      claims.at e.target = .ok claimed ∧ Rule.edge f e claimed = .ok D ∧ Holds D env store := by
  induction edges generalizing after with
  | nil => cases ok; exact ⟨holds, by simp⟩
  | cons e edges ih =>
    simp only [List.foldlM_cons, joinEdge, bind_ok] at ok
    obtain ⟨_, ⟨claimed, found, D, edge, ⟨⟩⟩, rest⟩ := ok
    obtain ⟨both, others⟩ := ih rest
    exact ⟨fun d has => both d (Demands.has_union (.inl has)), List.forall_mem_cons.2
      ⟨⟨claimed, D, found, edge, fun d has => both d (Demands.has_union (.inr has))⟩, others⟩⟩

/-- The two runs are at the same place with the same past, and the store meets the demands of what
is to come. -/
structure Related (m : Machine) (f : Function) (w : World Bits) (claims : Claims)
    (s : State Bits (Env Bits)) (t : State Bits (Store Bits)) : Prop where
  block : t.block = s.block
  lines : t.lines = s.lines
  trace : t.trace = s.trace
  constants : Constants f w s.data
  pool : Pool w t.data
  holds : ∃ atEnd D, (f.block s.block).edges.foldlM (joinEdge f claims) {} = .ok atEnd ∧
    Rule.lines m f s.lines atEnd = .ok D ∧ Holds D s.data t.data

theorem enter_sound {b : Nat} {claimed : Demands} (valid : validate m f claims = .ok ())
    (found : claims.at b = .ok claimed) (constants : Constants f w env) (pool : Pool w store)
    (holds : Holds claimed env store) (trace : Trace Bits) :
    Related m f w claims (.enter f b env trace) (.enter f b store trace) := by
  have found : claims.getD b none = some claimed := by
    unfold Claims.at at found
    split at found <;> cases found
    assumption
  have inside : b < claims.size := Decidable.by_contra fun outside => by
    simp [Array.getD, outside] at found
  obtain ⟨_, blocks, -⟩ := bind_ok.1 valid
  have ok := forM_ok blocks b (List.mem_range.2 inside)
  simp only [validateBlock, found, flow, bind_ok] at ok
  obtain ⟨D, ⟨atEnd, edges, lines⟩, ok⟩ := ok
  obtain ⟨_, covered⟩ := discard_ok ok
  refine ⟨rfl, rfl, rfl, constants, pool, atEnd, D, edges, lines, fun d has => holds d ?_⟩
  simpa [Demands.mem_toList has] using (forbid_ok covered).2 d

theorem step_sound {s : State Bits (Env Bits)} {t : State Bits (Store Bits)}
    (valid : validate m f claims = .ok ()) (related : Related m f w claims s t)
    (junk : Moment → Store Bits) :
    Related m f w claims (s.step f w Ssa.copy (Ssa.exec f w))
      (t.step f w (fun _ store => store) (Allocated.exec m f w junk)) := by
  obtain ⟨b, lines, env, trace⟩ := s
  obtain ⟨_, _, store, _⟩ := t
  obtain ⟨⟨⟩, ⟨⟩, ⟨⟩, constants, pool, atEnd, D, edges, ok, holds⟩ := id related
  cases lines with
  | cons line lines =>
    simp only [Rule.lines, List.foldrM_cons, bind_ok] at ok
    obtain ⟨after, rest, _, ok, constant⟩ := ok
    have holds := constant_sound constant constants pool holds
    obtain ⟨same, constants, holds⟩ := line_sound ok constants holds junk trace
    have pool := exec_pool (m := m) (f := f) pool line junk trace
    exact ⟨rfl, rfl, same, constants, pool, atEnd, after, edges, rest, holds⟩
  | nil =>
    cases ok
    simp only [State.step]
    cases taken : (f.block b).edges[w.branch trace]? with
    | none => exact related
    | some e =>
      obtain ⟨claimed, D, found, ok, holds⟩ :=
        (join_sound edges holds).2 e (List.mem_of_getElem? taken)
      obtain ⟨_, shape, phi⟩ := bind_ok.1 ok
      obtain ⟨rfl, constants, -⟩ := constant_shape_sound shape constants trace
      exact enter_sound valid found constants pool (phi_sound phi holds) trace

theorem run_sound {entry : Nat} (valid : validate m f claims = .ok ()) (isEntry : entry ∈ f.entries)
    (steps : Nat) :
    Related m f w claims (Ssa.run f w entry env steps) (Allocated.run m f w entry store steps) := by
  induction steps with
  | succ n ih => exact step_sound valid ih _
  | zero =>
    obtain ⟨_, -, entries⟩ := bind_ok.1 valid
    obtain ⟨claimed, found, ok⟩ := bind_ok.1 (forM_ok entries entry isEntry)
    obtain ⟨_, empty⟩ := discard_ok ok
    refine enter_sound valid found (fun _ kind => if_pos kind) (fun _ _ => rfl) ?_ []
    exact fun d has => ((forbid_ok empty).2 d (Demands.mem_toList has)).elim

/-- **Soundness.** If the checker accepts, then from every entry, in every world, whatever the
registers and slots held, and after any number of steps, the allocated function has entered the
same blocks and read the same bits as the SSA function. -/
theorem check_sound (m : Machine) (f : Function) (accepted : check m f = .ok ())
    (Bits : Type) (w : World Bits) (entry : Nat) (isEntry : entry ∈ f.entries)
    (env : Env Bits) (store : Store Bits) (steps : Nat) :
    (Allocated.run m f w entry store steps).trace = (Ssa.run f w entry env steps).trace := by
  obtain ⟨_, -, valid⟩ := bind_ok.1 accepted
  exact (run_sound valid isEntry steps).trace

end Regproof

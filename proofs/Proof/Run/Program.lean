import Proof.Run.Block
/-! `Model.lower`: each node of the plan is a block of the program, with the steps and the edges
that lowering its origin gave. -/
namespace Proof
open Kernel

/-- `base` is the model as the first block begins. -/
structure IsPrepared (input : Input) (known : Definitions) (plan : Plan) (base : Model) : Prop where
  room : HasSnapshots known base
  starts : Starts input base.watch
  seen : base.watch.seen_by_calls = 0
  blocks : base.program.blocks = #[]
  nodes : plan.nodes.size ≠ 0
  positions : ∀ origin < base.positions.size, base.positions[origin]! ≠ NONE →
    base.positions[origin]! ≠ 0 ∧ base.positions[origin]! < plan.nodes.size ∧
      plan.nodes[base.positions[origin]!]!.origin = origin

theorem lower_prepares {input : Input} {known : Definitions} {plan : Plan} {model : Model} {g bytes}
    (facts : MachineFacts input.machine) (layout : Layout input model.cells g bytes)
    (count : model.cells.count = model.cells.memory.end + g.lanes) :
    wp (model.lower input known plan) fun last => ∃ base, Layout input base.cells g bytes ∧
      GhostLayout input known base g ∧ IsPrepared input known plan base ∧
      Rust.forRange 0 plan.nodes.size (Model.lower.loop2 input known plan) base = some last := by
  wp_simp [Model.lower]
  wp_call add_cells_spec facts (by exact layout) (by exact count)
    with added ⟨layout, ghosts, room, _, _, program⟩
  wp_call reset_spec _ _ with watch ⟨starts, _, seen⟩ _ nodes
  refine wp_forRange (fun _ new => ∃ positions first_writes last_writes, new =
    { added with program := { added.program with first_writes }, last_writes, watch, positions } ∧
    ∀ origin < positions.size, positions[origin]! ≠ NONE → positions[origin]! ≠ 0 ∧
    positions[origin]! < plan.nodes.size ∧ plan.nodes[positions[origin]!]!.origin = origin) ⟨_, _,
    _, rfl, by simp +contextual⟩ ?_ ?_
  · rintro position _ _ _ ⟨positions, _, _, rfl, earlier⟩
    wp_simp [Model.lower.loop1]
    refine fun _ _ => ⟨_, _, _, rfl, fun origin => ?_⟩
    rw [size_set, get_set]
    split
    · omega
    · exact earlier origin
  · rintro _ ⟨_, _, _, rfl, positions⟩ last ran
    exact ⟨_, by exact layout, by exact { ghosts with },
      by exact ⟨room, starts, seen, congrArg Program.blocks program, nodes, positions⟩, ran⟩

namespace Setting
variable (c : Setting)

/-- The block `position` of `program` has what was added from `model` to `final`. -/
structure IsNode (program : Program) (position : Nat) (model final : Model) (phis : Nat) :
    Prop where
  ready : c.Ready model
  begins : c.Begins model
  precedes : Precedes final.program program
  ops : program.blocks[position]!.ops = ⟨model.program.ops.size, final.program.ops.size⟩
  phis : program.blocks[position]!.phis = phis
  edges : program.blocks[position]!.edges = ⟨model.program.edges.size, final.program.edges.size⟩

/-- `program` has the caller, and each block and edge that an edge of its own may lead to. -/
structure IsLowered (program : Program) : Prop where
  storage_end : program.storage_end = c.cells.memory.end
  snapshots : program.snapshots = c.base.program.snapshots
  caller : ∃ model middle final, c.IsNode program 0 model final 0 ∧
    model.caller c.input c.known = some middle ∧ middle.entries c.input = some final
  block : ∀ block < c.input.blocks.size, c.IsPlanned block → ∃ model final phis,
    c.IsNode program c.base.positions[block]! model final phis ∧
      model.block' c.input c.known block = some (final, phis)
  edge : ∀ edge, c.IsPlanned (c.input.blocks.size + edge) → ∃ model final,
    c.IsNode program c.base.positions[c.input.blocks.size + edge]! model final 0 ∧
      model.edge_block c.input c.known edge = some final

/-- Lowering the node `position`, which stands for `origin`, takes `model` to `final`. -/
private def Lowers (position origin : Nat) (model final : Model) (phis : Nat) : Prop :=
  if position = 0 then phis = 0 ∧ ∃ middle, model.caller c.input c.known = some middle ∧
    middle.entries c.input = some final
  else if origin < c.input.blocks.size then model.block' c.input c.known origin = some (final, phis)
  else phis = 0 ∧ model.edge_block c.input c.known (origin - c.input.blocks.size) = some final

variable {c} {model final : Model} {plan : Plan} {position origin phis : Nat}

private theorem Lowers.grows
    (lowers : Lowers c position origin model final phis) (ready : c.Ready model) :
    c.Grows model final := by
  unfold Lowers at lowers
  repeat' split at lowers
  · have ⟨_, _, called, entered⟩ := lowers
    have one := ready.advances (caller_spec ready c.exists_initial.choose_spec _ called).1
    exact one.toGrows.trans (entries_spec one.ready _ entered).1.toGrows
  · have ⟨_, _, _, emits, _, _, extends', _, rest⟩ := block_spec ready _ lowers
    have one := ready.advances (emits.extends.trans extends')
    exact one.toGrows.trans (rest.grows one.ready)
  · exact (edge_block_spec (Next := fun _ _ _ => True) ready _ lowers.2).1

private theorem node_spec (ready : c.Ready model) :
    wp (Model.lower.loop2 c.input c.known plan position model) fun new => c.Ready new ∧
      Precedes model.program new.program ∧
      (∃ block, new.program.blocks = model.program.blocks.push block) ∧
      ∃ first final phis, c.IsNode new.program model.program.blocks.size first final phis ∧
      Lowers c position plan.nodes[position]!.origin first final phis := by
  wp_simp [Model.lower.loop2]
  generalize began : (if c.known.keeps_outgoing = true then _ else _ : Model) = first
  have is :
      first =
        { model with block := position, holds_scratch := false, outgoing := c.openOutgoing } := by
    rw [← began, openOutgoing, ready.cells]
    split <;> rfl
  clear began
  replace ready : c.Ready first := is ▸ { ready with toFits := { ready.toFits with } }
  refine fun _ => wp_join (fun result =>
    Lowers c position plan.nodes[position]!.origin first result.1 result.2) ?_ ?_
  · unfold Lowers
    wp_simp
    refine ⟨fun zero middle called final entered => ?_, fun later => ⟨fun inside _ lowered => ?_,
      fun outside _ _ lowered => ?_⟩⟩
    · exact (if_pos zero).mpr ⟨middle, called, entered⟩
    · simpa only [if_neg later, if_pos inside] using lowered
    · simpa only [if_neg later, if_neg (Nat.not_lt.2 outside)] using lowered
  rintro ⟨final, phis⟩ lowers
  have grows := lowers.grows ready
  subst is
  have blocks : final.program.blocks = model.program.blocks := grows.blocks
  wp_simp [blocks]
  refine fun _ _ => ⟨{ grows.ready with toFits := { grows.ready.toFits with } },
    { grows.precedes with }, ⟨_, rfl⟩, _, final, phis,
    ⟨ready, ⟨rfl, rfl⟩, { Precedes.refl (small := final.program) with }, ?_, ?_, ?_⟩, lowers⟩ <;>
    simp only [get_push, if_true]

theorem nodes_spec (prepared : IsPrepared c.input c.known plan c.base) :
    wp (Rust.forRange 0 plan.nodes.size (Model.lower.loop2 c.input c.known plan) c.base)
      (c.IsLowered ·.program) := by
  refine wp_forBelow (fun next new => c.Ready new ∧ new.program.blocks.size = next ∧
    ∀ position < next, ∃ first final phis, c.IsNode new.program position first final phis ∧
    Lowers c position plan.nodes[position]!.origin first final phis) ⟨⟨⟨rfl, rfl, rfl, rfl,
    rfl, rfl, rfl, rfl⟩, c.ghosts.storage_end, rfl, rfl, prepared.room, prepared.starts,
    prepared.seen ▸ Nat.zero_le _⟩, congrArg Array.size prepared.blocks, nofun⟩ ?_ ?_
  · rintro _ model - ⟨ready, rfl, earlier⟩
    wp_call node_spec ready with new ⟨ready, precedes, ⟨_, pushed⟩, last⟩
    refine ⟨ready, by simp [pushed], Nat.forall_lt_succ_right.2 ⟨fun position below => ?_, last⟩⟩
    have ⟨first, final, phis, node, lowers⟩ := earlier position below
    have same : new.program.blocks[position]! = model.program.blocks[position]! := by
      rw [pushed, get_push, if_neg (by omega)]
    exact ⟨first, final, phis, ⟨node.ready, node.begins, node.precedes.trans precedes,
      same ▸ node.ops, same ▸ node.phis, same ▸ node.edges⟩, lowers⟩
  refine fun last ⟨ready, _, nodes⟩ => ⟨ready.storage_end, ready.snapshots, ?_,
    fun _ inside planned => ?_, fun _ planned => ?_⟩
  · obtain ⟨first, final, _, node, rfl, middle, lowers⟩ :=
      nodes 0 (Nat.pos_of_ne_zero prepared.nodes)
    exact ⟨first, middle, final, node, lowers⟩
  all_goals
    have ⟨later, exists', origin⟩ := prepared.positions _ planned.1 planned.2
    have ⟨first, final, phis, node, lowers⟩ := nodes _ exists'
    rw [Lowers, if_neg later, origin] at lowers
  · exact ⟨first, final, phis, node, by rwa [if_pos inside] at lowers⟩
  · rw [if_neg (by omega), Nat.add_sub_cancel_left] at lowers
    exact ⟨first, final, lowers.1 ▸ node, lowers.2⟩

end Setting
end Proof

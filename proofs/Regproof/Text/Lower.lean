import Regproof.Checker
import Regproof.Text.Slots

/-! # From a written function to the `Function` that the theorem speaks of, and its verdict -/

namespace Regproof.Text

def Operand.held (o : Operand) : Option Held := o.place.map (⟨o.value, ·, o.ty.size⟩)

/-- Pairs each block number with how often it has come before in the list. -/
private def occurrences (blocks : List Nat) : List (Nat × Nat) :=
  let count (seen : Std.HashMap Nat Nat × List (Nat × Nat)) (b : Nat) :=
    let n := seen.1.getD b 0
    (seen.1.insert b (n + 1), (b, n) :: seen.2)
  (blocks.foldl count ({}, [])).2.reverse

def WrittenBlock.successors (b : WrittenBlock) : List Nat := b.insts.back?.elim [] (·.successors)

namespace Scope

variable (s : Scope) (f : WrittenFunction)

def entries : List Nat :=
  (List.range f.blocks.size).filter fun b => b == 0 || f.blocks[b]?.any (·.osr)

/-- The number of edges into each block. -/
def edge_target : Judged (Array Nat) := do
  let mut incoming := Array.replicate f.blocks.size 0
  for b in f.blocks do
    for number in b.successors do
      let target ← s.block b.line number
      wellFormed (target != 0 && !f.blocks[target]?.any (·.osr)) b.line "edge_target"
        s!"b{number} is an entry, and so has no predecessors"
      incoming := incoming.modify target (· + 1)
  return incoming

/-- The edges of each block, with what they pass to the phis. -/
def phi_shape : Judged (Array (List Edge)) := do
  -- An edge is known by its target, its source, and how many edges between them come before it.
  let mut passed : Std.HashMap (Nat × Nat × Nat) (List Copy) := {}
  for b in f.blocks, incoming in ← s.edge_target f, index in [0:f.blocks.size] do
    for phi in b.phis do
      s.usable_type phi.line phi.ty
      wellFormed (index != 0 && !b.osr && phi.inputs.length == incoming) phi.line "phi_shape"
        s!"v{phi.value} needs one input for each edge, and cannot be in an entry"
      for (_, src) in phi.inputs, edge in occurrences (phi.inputs.map (·.1)) do
        wellFormed ((← s.type phi.line src).id = phi.ty.id) phi.line "phi_shape"
          s!"v{src} is not of the phi's type"
        passed := passed.alter (b.number, edge) fun copies => ⟨phi.value, src⟩ :: copies.getD []
  f.blocks.mapM fun b => (occurrences b.successors).mapM fun (number, n) => do
    let target ← s.block b.line number
    let phis := passed.getD (number, b.number, n) []
    wellFormed (f.blocks[target]?.any (·.phis.size = phis.length)) b.line "phi_shape"
      s!"a phi of b{number} has no input for the edge from b{b.number}"
    return { target, phis }

/-- What the labels read, by block number and instruction. -/
def labelReads : Judged (Std.HashMap (Nat × Nat) (List Held)) := do
  let mut reads := {}
  for label in f.labels do
    let ty ← s.type label.line label.value
    for range in label.ranges do
      s.label_fits f label range
      let read : List Held := range.place.toList.map (⟨s.labelled label.value, ·, ty.size⟩)
      for k in [range.start:range.stop] do
        reads := reads.alter (range.block, k) fun others => read ++ others.getD []
  return reads

def lowerGroup (entry : Option Instruction) (g : Group) : Judged Line := do
  let group ← g.moves.mapM fun x => do
    let size ← s.move_size g.line x (← s.move_ends g.line x)
    entry.forM (s.arguments_intact g.line ⟨x.dst, size⟩)
    s.slot_fits g.line ⟨x.src, size⟩
    s.slot_fits g.line ⟨x.dst, size⟩
    return { src := x.src, dst := ⟨x.dst, size⟩ : Move }
  s.group_disjoint g.line group
  return .moves g.line group

def lowerInstruction (labels : List Held) (i : Instruction) : Judged Line := do
  s.instruction_locations i
  let held (role : Role) (operands : List Operand) : List Held :=
    operands.filterMap fun o => if o.role == role then o.held else none
  let earlyWrites := i.writes.filter (·.isEarly)
  let (tied, untied) :=
    i.inputs.zipIdx.partition fun (_, k) => earlyWrites.any (·.policy == .tied k)
  let roots ← (i.safepoint.getD []).filterMapM fun
    | .value v place => do
      let ty ← s.type i.line v
      return place.map (⟨v, ·, ty.size⟩)
    | .temp .. => return none
  return .inst i.line {
    first := labels ++ held .input (tied.map (·.1))
    inputs := held .input (untied.map (·.1)) ++ held .earlySnapshot i.snapshot
    late := held .lateInput i.inputs ++ held .snapshot i.snapshot
    early := held .earlyOutput i.outputs
    outputs := held .output i.outputs
    copies := i.outputs.filterMap fun o =>
      if o.policy matches .same _ then (i.input? o.policy).map (⟨o.value, ·.value⟩) else none
    temps := i.temps.filterMap s.extent
    clobbers := i.clobbers
    safepoint := i.safepoint.map fun _ => roots
    live := i.live
    constant := i.constant }

/-- Applies every rule but those of the data flow. -/
def lower : Judged Function := do
  let edges ← s.phi_shape f
  let startsEntry (index : Nat) (b : WrittenBlock) (k : Nat) := k == 0 && (index == 0 || b.osr)
  for (b, index) in f.blocks.zipIdx do
    for (i, k) in b.insts.zipIdx do
      s.instruction_shape i (startsEntry index b k) (k + 1 == b.insts.size)
  let labels ← s.labelReads f
  let blocks ← f.blocks.mapIdxM fun index b => do
    let mut lines := #[]
    for (i, k) in b.insts.zipIdx do
      lines := lines ++ (← i.groups.mapM (s.lowerGroup (if startsEntry index b k then some i else none)))
      lines := lines.push (← s.lowerInstruction (labels.getD (b.number, k) []) i)
    return { lines := lines.toList, edges := edges[index]! : Block }
  return { blocks, entries := entries f, kind := s.kind, source := s.source }

end Scope

def explain (t : Target) (fault : Fault) : String :=
  let what := match fault.rule with
    | "redefine" => "is defined elsewhere"
    | "collect" => "the safepoint does not list it there"
    | "keep_live" => "the safepoint does not keep that register"
    | "entry" => "some path from an entry never puts it there"
    | _ => "is destroyed here"
  s!"v{fault.value} is needed{fault.place.elim "" (" in " ++ t.placeName ·)}, but {what}"

/-- The verdict. It is favourable only if `check`, of which the theorem speaks, accepts. -/
def judge (t : Target) (m : Machine) (written : WrittenFunction) : Judged Unit := do
  let line := written.line
  let (s, written) ← Scope.resolve t m written
  let lowered ← s.lower written
  match check m lowered with
  | .ok () => s.argument_declared written lowered *> s.slot_size written lowered
  | .error fault => wrong (fault.line.getD line) fault.rule (explain t fault)

end Regproof.Text

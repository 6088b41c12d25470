import Regproof.Rules

/-!
# The checker

`search` proposes the demands at the start of each reachable block, and `validate` confirms them.
The theorem rests on `validate` alone, so a fault in `search` can only cause a rejection.
-/

namespace Regproof

/-- The demands after the phis of each block; none for a block that is never reached. -/
abbrev Claims := Array (Option Demands)

variable (m : Machine) (f : Function)

def Claims.at (claims : Claims) (b : Nat) : Except Fault Demands :=
  match claims.getD b none with
  | some D => .ok D
  | none => .error { rule := "fixpoint", value := 0 }

/-- Adds what an edge demands. -/
def joinEdge (claims : Claims) (D : Demands) (e : Edge) : Except Fault Demands := do
  return D.union (← Rule.edge f e (← claims.at e.target))

/-- The demands at the start of a block, given those claimed for its successors. -/
def flow (claims : Claims) (b : Nat) : Except Fault Demands := do
  Rule.lines m f (f.block b).lines (← (f.block b).edges.foldlM (joinEdge f claims) {})

/-- The claim for a block covers all that the block demands. -/
def Rule.fixpoint (claimed : Demands) : Rule := fun D =>
  forbid "fixpoint" (D.toList.filter (¬claimed.Has ·)) D

def validateBlock (claims : Claims) (b : Nat) : Except Fault Unit :=
  match claims.getD b none with
  | some claimed => do discard <| Rule.fixpoint claimed (← flow m f claims b)
  | none => .ok ()

def validateEntry (claims : Claims) (b : Nat) : Except Fault Unit := do
  discard <| Rule.entry (← claims.at b)

def validate (claims : Claims) : Except Fault Unit := do
  (List.range claims.size).forM (validateBlock m f claims)
  f.entries.forM (validateEntry claims)

/-! ## The search, which is not proved -/

/-- More rounds than any search takes. Counting them lets the kernel run the examples. -/
def fuel : Nat := 2 ^ 62

/-- Depth-first search. The stack holds blocks with the edges that they have yet to follow. -/
def postorder : Nat → List (Nat × List Edge) → Array Bool → Array Nat → Array Nat
  | 0, _, _, order | _, [], _, order => order
  | n + 1, (b, []) :: stack, seen, order => postorder n stack seen (order.push b)
  | n + 1, (b, e :: edges) :: stack, seen, order =>
    let stack := (b, edges) :: stack
    if seen.getD e.target true then postorder n stack seen order
    else postorder n ((e.target, (f.block e.target).edges) :: stack)
      (seen.setIfInBounds e.target true) order

def reachable : List Nat :=
  let root := (f.blocks.size, f.entries.map ({ target := · }))
  (postorder f fuel [root] (.replicate f.blocks.size false) #[]).pop.toList

def predecessors (order : List Nat) : Array (List Nat) :=
  order.foldl (init := .replicate f.blocks.size []) fun preds b =>
    (f.block b).edges.foldl (fun preds e => preds.modify e.target (b :: ·)) preds

def Demands.count (D : Demands) : Nat := D.byValue.buckets.foldl (fun n _ ds => n + ds.length) 0

/-- Sweeps over the blocks until none is stale. Claims only grow, so their size shows a change. -/
def sweep (order : List Nat) (preds : Array (List Nat)) :
    Nat → List Nat → Array Bool → Claims → Except Fault Claims
  | 0, _, _, claims => .ok claims
  | n + 1, [], stale, claims =>
    if order.any (stale.getD · false) then sweep order preds n order stale claims else .ok claims
  | n + 1, b :: rest, stale, claims => do
    if !stale.getD b false then sweep order preds n rest stale claims else
    let stale := stale.setIfInBounds b false
    let D ← flow m f claims b
    if D.count ≤ (← claims.at b).count then sweep order preds n rest stale claims else
    let stale := (preds.getD b []).foldl (·.setIfInBounds · true) stale
    sweep order preds n rest stale (claims.setIfInBounds b D)

def search : Except Fault Claims :=
  let order := reachable f
  let claims := order.foldl (·.setIfInBounds · (some {})) (.replicate f.blocks.size none)
  sweep m f order (predecessors f order) fuel order (.replicate f.blocks.size true) claims

def check : Except Fault Unit := do validate m f (← search m f)

end Regproof

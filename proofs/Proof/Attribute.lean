import Lean.Meta.Tactic.Simp.RegisterCommand
/-! The simp set that `Logic.lean` fills. Lean wants it declared in a file of its own. -/

/-- The rules by which `wp_simp` steps through generated code. -/
register_simp_attr wp_rule

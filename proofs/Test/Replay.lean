import Test.Words
/-! Runs the translated kernel from a given state, and prints how far it gets and its new state. -/
open Test

def main : IO Unit := serve do
  let kernel ← Words.read
  let (calls, kernel) := Submission.outcome (← Words.read) kernel
  return " ".intercalate (Words.write kernel #[toString calls]).toList

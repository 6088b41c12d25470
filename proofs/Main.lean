import Regproof.Text.File

/-! The program `regproof-proved`. -/

open Regproof.Text

def usage : String := "\
usage: regproof-proved FILE...

Judges allocated LIR functions with the proved checker. `-` is standard input. Each machine must be
defined above its functions, and each constraint written out. `regproof check --proved` does both.

Prints one line for each function, with tabs between the fields:
  NAME ok
  NAME wrong|malformed LINE RULE MESSAGE
Exits with 0 if all are correct, 1 for a wrong allocation, and 2 for bad input."

def wrongAllocation : UInt32 := 1
def badInput : UInt32 := 2

/-- Prints at once, since a caller may wait for the verdict before it sends more. -/
def report (verdict : Verdict) : IO UInt32 := do
  let (fields, status) := match verdict.result with
    | .ok () => (["ok"], 0)
    | .error { malformed, line, rule, message } =>
      let (word, status) :=
        if malformed then ("malformed", badInput) else ("wrong", wrongAllocation)
      ([word, toString line, rule, message], status)
  IO.println ("\t".intercalate (verdict.function :: fields))
  (← IO.getStdout).flush
  return status

def judgeFile (path : String) : IO UInt32 := do
  let input ← if path == "-" then IO.getStdin else .ofHandle <$> IO.FS.Handle.mk path .read
  let within {α : Type} (line : Nat) (result : Except String α) : IO α :=
    .ofExcept (result.mapError fun message => s!"{path}:{line}: {message}")
  let mut reader : Reader := {}
  let mut line := 0
  let mut status := 0
  repeat
    let text ← input.getLine
    if text.isEmpty then break
    line := line + 1
    let (next, verdict) ← within line (reader.feed line text)
    reader := next
    if let some verdict := verdict then status := max status (← report verdict)
  within line reader.finish
  return status

def main (paths : List String) : IO UInt32 := do
  if paths == ["--help"] then IO.println usage; return 0
  if paths.isEmpty then IO.eprintln usage; return badInput
  try paths.foldlM (fun status path => max status <$> judgeFile path) 0
  catch error => IO.eprintln s!"error: {error}"; return badInput

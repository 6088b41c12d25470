/-! # The tokens of one line, and how to take them -/

namespace Regproof.Text

inductive Token
  | word (text : String)
  | symbol (c : Char)
  | arrow
  /-- An opaque opcode, whose text means nothing. -/
  | opcode
  /-- A name in quotes. Its escapes are left in: the printer spells each name in one way only. -/
  | quoted (text : String)
  deriving DecidableEq

def isNameChar (c : Char) : Bool := c.isAlphanum || c == '_' || c == '.'

/-- `inFunction` says whether a quote at the start of the line, or after `=`, opens an opcode. -/
def tokenize (inFunction : Bool) (line : String) : Except String (List Token) := do
  let bytes := line.toUTF8
  let char (i : Nat) : Char := if h : i < bytes.size then .ofUInt8 bytes[i] else '\n'
  let endsLine (c : Char) := c == '\n' || c == '\r'
  let mut tokens := []
  let mut i := if line.startsWith "\uFEFF" then "\uFEFF".utf8ByteSize else 0
  while !endsLine (char i) do
    let c := char i
    i := i + 1
    if isNameChar c then
      let mut text := String.singleton c
      while isNameChar (char i) do
        text := text.push (char i)
        i := i + 1
      tokens := .word text :: tokens
    else if c == '"' then
      let isOpcode := inFunction && tokens.head?.all (· = .symbol '=')
      let start := i
      let mut escaped := false
      while escaped || char i != '"' do
        if endsLine (char i) then throw "the closing quote is missing"
        escaped := !isOpcode && !escaped && char i == '\\'
        i := i + 1
      -- A quote is one byte, so what lies between two is whole characters.
      let text := String.fromUTF8! (bytes.extract start i)
      i := i + 1
      tokens := (if isOpcode then .opcode else .quoted text) :: tokens
    else if c == ';' then
      while !endsLine (char i) do i := i + 1
    else if c == '-' && char i == '>' then
      i := i + 1
      tokens := .arrow :: tokens
    else if c != ' ' && c != '\t' then
      tokens := .symbol c :: tokens
  if char (i + 1) != '\n' then throw "a line ends with a line feed"
  return tokens.reverse

abbrev Parser := EStateM String (List Token)

def expected {α : Type} (what : String) : Parser α := do
  let found := match ← get with
    | [] => "the end of the line"
    | .word text :: _ => s!"`{text}`"
    | .symbol c :: _ => c.quote
    | .arrow :: _ => "`->`"
    | .opcode :: _ => "a quoted opcode"
    | .quoted text :: _ => text.quote
  throw s!"expected {what}, found {found}"

/-- Reads all of a line. -/
def Parser.line {α : Type} (p : Parser α) (tokens : List Token) : Except String α :=
  let whole : Parser α := do
    let result ← p
    if (← get).isEmpty then return result else expected "the end of the line"
  match whole.run tokens with
  | .ok result _ => .ok result
  | .error message _ => .error message

def eat (token : Token) : Parser Bool := do
  let next :: rest ← get | return false
  if next = token then set rest; return true else return false

def symbol (c : Char) : Parser Unit := do
  unless ← eat (.symbol c) do expected s!"`{c}`"

def keyword (text : String) : Parser Unit := do
  unless ← eat (.word text) do expected s!"`{text}`"

/-- Takes a word that `meaning` knows. -/
@[inline] def wordAs {α : Type} (what : String) (meaning : String → Option α) : Parser α := do
  let .word text :: rest ← get | expected what
  let some result := meaning text | expected what
  set rest
  return result

/-- Takes a name, bare or quoted, that `meaning` knows. -/
@[inline] def nameAs {α : Type} (what : String) (meaning : String → Option α) : Parser α := do
  let .quoted text :: rest ← get | wordAs what meaning
  let some result := meaning text | expected what
  set rest
  return result

def name : Parser String := nameAs "a name" some

def numberBits : Nat := 32

/-- The number that is written after the first `skip` bytes. -/
def digits? (text : String) (skip : Nat := 0) : Option Nat := do
  let bytes := text.toUTF8
  guard (skip < bytes.size)
  bytes.foldlM (start := skip) (init := 0) fun n byte => do
    guard (Char.ofUInt8 byte).isDigit
    let n := n * 10 + (byte.toNat - '0'.toNat)
    guard (n >>> numberBits = 0)
    return n

def numbered? (letter : Char) (text : String) : Option Nat :=
  if text.front == letter then digits? text 1 else none

def atNumbered (letter : Char) : Parser Bool := do
  let .word text :: _ ← get | return false
  return (numbered? letter text).isSome

def number : Parser Nat := wordAs "a number" digits?

def value : Parser Nat := wordAs "a value" (numbered? 'v')

def blockNumber : Parser Nat := wordAs "a block" (numbered? 'b')

/-- Reads `p` if `token` is there to announce it. -/
@[inline] def after {α : Type} (token : Token) (p : Parser α) : Parser (Option α) := do
  if ← eat token then some <$> p else return none

/-- One item or more, with commas between them. -/
@[specialize] def commas {α : Type} (item : Parser α) : Parser (List α) := do
  let mut items := [← item]
  while ← eat (.symbol ',') do items := (← item) :: items
  return items.reverse

/-- Any number of items in parentheses, or nothing at all. -/
@[specialize] def parenthesized {α : Type} (item : Parser α) : Parser (List α) := do
  if !(← eat (.symbol '(')) || (← eat (.symbol ')')) then return []
  commas item <* symbol ')'

/-- Items up to the end of the line. -/
def remaining {α : Type} (item : Parser α) : Parser (List α) := do
  let mut items := []
  while !(← get).isEmpty do items := (← item) :: items
  return items.reverse

end Regproof.Text

//! Reading tokens. The cursor always rests on a token, a comment or the end of a line.

use super::ParseError;
use super::quoting::unescape;
use crate::spelling::is_name_byte;
use alloc::{format, string::String};
use core::ops::Range;

pub(super) type Parsed<T> = Result<T, ParseError>;

/// The most characters of the input that a message repeats.
const QUOTED_CHARS: usize = 40;

/// The bytes that always end a bare name.
const NAME_ENDS: [bool; 256] = {
    let (mut table, mut rest) = ([false; 256], b" \t\n\r;,()@={".as_slice());
    while let [byte, others @ ..] = rest {
        (table[*byte as usize], rest) = (true, others);
    }
    table
};

/// `text` for a message: in backquotes, cut short, and with no invisible character.
pub(super) fn quote(text: &str) -> String {
    let mut quoted = String::from("`");
    for c in text.chars().take(QUOTED_CHARS) {
        match c {
            ' '..='~' => quoted.push(c),
            _ => quoted.extend(c.escape_default()),
        }
    }
    quoted + if text.chars().nth(QUOTED_CHARS).is_some() { "...`" } else { "`" }
}

#[derive(Clone, Copy)]
pub(super) struct Cursor<'s> {
    source: &'s str,
    at: usize,
    /// Where the latest token ended.
    token_end: usize,
}

impl<'s> Cursor<'s> {
    pub fn new(source: &'s str, at: usize) -> Self {
        let mut cursor = Self { source, at, token_end: at };
        cursor.advance(0);
        cursor
    }

    #[inline]
    pub fn at(&self) -> usize {
        self.at
    }

    /// The tokens from `start` to the latest.
    #[inline]
    pub fn since(&self, start: usize) -> Range<usize> {
        start..self.token_end.max(start)
    }

    #[inline]
    pub fn rest(&self) -> &'s str {
        &self.source[self.at..]
    }

    /// The byte `ahead` bytes on. The end of the source reads as the end of a line.
    #[inline]
    pub fn byte(&self, ahead: usize) -> u8 {
        self.source.as_bytes().get(self.at + ahead).copied().unwrap_or(b'\n')
    }

    /// Takes a token of `length` bytes, and the blanks after it.
    #[inline]
    pub fn advance(&mut self, length: usize) {
        let mut ahead = length;
        while matches!(self.byte(ahead), b' ' | b'\t') {
            ahead += 1;
        }
        (self.token_end, self.at) = (self.at + length, self.at + ahead);
    }

    #[inline]
    pub fn at_line_end(&self) -> bool {
        matches!(self.byte(0), b'\n' | b'\r' | b';')
    }

    #[inline]
    pub fn end_line(&self) -> Parsed<()> {
        if self.at_line_end() { Ok(()) } else { Err(self.expected("the end of the line")) }
    }

    /// Goes past comments and line ends. Returns whether there is a token left.
    #[inline]
    pub fn next_line(&mut self) -> bool {
        while self.at < self.source.len() {
            match self.byte(0) {
                b'\n' | b'\r' | b' ' | b'\t' => self.at += 1,
                b';' => {
                    while !matches!(self.byte(0), b'\n' | b'\r') {
                        self.at += 1;
                    }
                }
                _ => return true,
            }
        }
        false
    }

    #[inline]
    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.byte(0) == byte;
        if found {
            self.advance(1);
        }
        found
    }

    #[inline]
    pub fn expect(&mut self, byte: u8) -> Parsed<()> {
        if self.eat(byte) { Ok(()) } else { Err(self.expected_byte(byte)) }
    }

    #[inline]
    fn starts_with(&self, text: &str) -> bool {
        text.bytes().enumerate().all(|(ahead, byte)| self.byte(ahead) == byte)
    }

    #[inline]
    pub fn eat_symbol(&mut self, symbol: &str) -> bool {
        let found = self.starts_with(symbol);
        if found {
            self.advance(symbol.len());
        }
        found
    }

    #[inline]
    pub fn eat_word(&mut self, word: &str) -> bool {
        let found = self.starts_with(word) && !is_name_byte(self.byte(word.len()));
        if found {
            self.advance(word.len());
        }
        found
    }

    pub fn expect_word(&mut self, word: &str) -> Parsed<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.expected(&quote(word))) }
    }

    /// Takes `word` and the bracket after it, or nothing.
    #[inline]
    pub fn eat_opening(&mut self, word: &str, bracket: u8) -> bool {
        let mut ahead = *self;
        let found = ahead.eat_word(word) && ahead.eat(bracket);
        if found {
            *self = ahead;
        }
        found
    }

    /// The name that is next, or the empty string.
    #[inline]
    pub fn peek_name(&self) -> &'s str {
        let mut length = 0;
        while is_name_byte(self.byte(length)) {
            length += 1;
        }
        &self.source[self.at..self.at + length]
    }

    /// Takes a name, and returns it as it is spelled: with its quotes, if it has them.
    #[inline(always)]
    pub fn name(&mut self, what: &str) -> Parsed<&'s str> {
        let name = self.peek_name();
        if name.is_empty() || !self.ends_name(name.len()) {
            return self.unusual_name(what);
        }
        self.advance(name.len());
        Ok(name)
    }

    /// Whether what is `ahead` bytes on may directly follow a bare name.
    #[inline]
    fn ends_name(&self, ahead: usize) -> bool {
        match self.byte(ahead) {
            byte if NAME_ENDS[byte as usize] => true,
            b'[' => matches!(&self.rest()[..ahead], "arg" | "out"),
            byte => byte == b'-' && self.byte(ahead + 1) == b'>',
        }
    }

    #[cold]
    fn unusual_name(&mut self, what: &str) -> Parsed<&'s str> {
        let rest = self.rest();
        if self.byte(0) == b'"' {
            let length = unescape(rest, |_| {}).map_err(|(span, message)| {
                self.error(self.at + span.start..self.at + span.end, message)
            })?;
            self.advance(length);
            return Ok(&rest[..length]);
        }
        let word = self.peek_word();
        let is_other_token =
            self.ends_name(0) || word.starts_with(|c: char| c.is_control() || "[#".contains(c));
        let is_name = word.contains(char::is_alphanumeric) && !is_other_token;
        Err(if is_name { self.needs_quotes(word) } else { self.expected(what) })
    }

    /// What is next, up to a blank or a separator.
    pub fn peek_word(&self) -> &'s str {
        let mut words = self.rest().split([' ', '\t', '\n', '\r', ';', ',', ')']);
        words.next().unwrap_or_default()
    }

    /// The error for `name`, which is next and has a character that a bare name cannot have.
    #[cold]
    pub fn needs_quotes(&self, name: &str) -> ParseError {
        let odd = name.matches(|c| !u8::try_from(c).is_ok_and(is_name_byte)).next();
        let message = format!(
            "the name {} has {}, so it goes in double quotes: a bare name has only ASCII letters, \
             digits, `_` and `.`",
            quote(name),
            quote(odd.unwrap_or_default())
        );
        self.error(self.at..self.at + name.len(), message)
    }

    /// The digits `ahead` bytes on: their value, which saturates, and where they end.
    #[inline]
    fn digits(&self, mut ahead: usize) -> (u64, usize) {
        let mut number = 0u64;
        while let digit @ b'0'..=b'9' = self.byte(ahead) {
            number = (number * 10 + u64::from(digit - b'0')).min(1 << 32);
            ahead += 1;
        }
        (number, ahead)
    }

    /// Whether `prefix` and digits, such as `v12`, are next.
    #[inline]
    pub fn at_numbered(&self, prefix: u8) -> bool {
        self.byte(0) == prefix && {
            let (_, end) = self.digits(1);
            end > 1 && !is_name_byte(self.byte(end))
        }
    }

    /// Takes `prefix` and digits, and returns the number.
    #[inline]
    pub fn numbered(&mut self, prefix: u8, what: &str) -> Parsed<u32> {
        let (number, end) = self.digits(1);
        if self.byte(0) != prefix || end == 1 || is_name_byte(self.byte(end)) {
            return Err(self.expected(what));
        }
        self.take_number(number, end)
    }

    /// Takes a decimal number that fits `T`, which has at most 32 bits.
    #[inline]
    pub fn number<T: TryFrom<u64>>(&mut self, what: &str) -> Parsed<T> {
        let (number, end) = self.digits(0);
        let before_range = self.byte(end) == b'.' && self.byte(end + 1) == b'.';
        if end == 0 || is_name_byte(self.byte(end)) && !before_range {
            return Err(self.expected(what));
        }
        self.take_number(number, end)
    }

    #[inline]
    fn take_number<T: TryFrom<u64>>(&mut self, number: u64, length: usize) -> Parsed<T> {
        let number = T::try_from(number).map_err(|_| self.too_large(length, size_of::<T>()))?;
        self.advance(length);
        Ok(number)
    }

    /// The text of the number that is next, with its sign and exponent.
    pub fn peek_signed(&self) -> &'s str {
        let mut length = usize::from(self.byte(0) == b'-');
        while is_name_byte(self.byte(length)) {
            let signed_exponent = matches!(self.byte(length), b'e' | b'E')
                && matches!(self.byte(length + 1), b'+' | b'-')
                && self.byte(length + 2).is_ascii_digit();
            length += if signed_exponent { 2 } else { 1 };
        }
        &self.source[self.at..self.at + length]
    }

    /// Takes the quoted text that is next, and returns what is between the quotes.
    #[inline]
    pub fn quoted(&mut self) -> Parsed<&'s str> {
        let mut end = 1;
        while !matches!(self.byte(end), b'"' | b'\n' | b'\r') {
            end += 1;
        }
        if self.byte(end) != b'"' {
            return Err(self.error(self.at..self.at + end, "this opcode has no closing quote"));
        }
        let text = &self.source[self.at + 1..self.at + end];
        self.advance(end + 1);
        Ok(text)
    }

    #[cold]
    pub fn error(&self, span: Range<usize>, message: impl Into<String>) -> ParseError {
        ParseError::new(self.source, span, message.into())
    }

    /// An error about the token that starts at `start`.
    #[cold]
    pub fn error_at(&self, start: usize, message: impl Into<String>) -> ParseError {
        let length = Self { at: start, ..*self }.peek_token().len();
        self.error(start..start + length, message)
    }

    #[cold]
    pub fn expected(&self, what: &str) -> ParseError {
        let found = match self.peek_token() {
            "" if self.at == self.source.len() => "the end of the file".into(),
            "" => "the end of the line".into(),
            token => quote(token),
        };
        self.error_at(self.at, format!("expected {what}, found {found}"))
    }

    #[cold]
    fn expected_byte(&self, byte: u8) -> ParseError {
        self.expected(&format!("`{}`", byte as char))
    }

    #[cold]
    fn too_large(&self, length: usize, bytes: usize) -> ParseError {
        let (text, most) = (quote(&self.rest()[..length]), (1u64 << (8 * bytes)) - 1);
        self.error(self.at..self.at + length, format!("{text} is too large: the limit is {most}"))
    }

    fn peek_token(&self) -> &'s str {
        match self.peek_name() {
            _ if self.at_line_end() => "",
            "" if self.starts_with("->") => "->",
            "" if let Ok(length) = unescape(self.rest(), |_| {}) => &self.rest()[..length],
            "" => &self.rest()[..self.rest().ceil_char_boundary(1)],
            name => name,
        }
    }
}

//! Which names the text form can write without quotes.

/// The words that mean something else in an operand's policy.
pub(crate) const POLICY_WORDS: [&str; 7] =
    ["reg", "any", "stack", "early", "late", "undefined", "unread"];

/// The words that end an instruction's inputs, in the order that they may come in.
pub(crate) const CLAUSES: [&str; 5] = ["temps", "clobbers", "snapshot", "safepoint", "constant"];

const NAME_BYTES: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'.';
        byte += 1;
    }
    table
};

#[inline]
pub(crate) fn is_name_byte(byte: u8) -> bool {
    NAME_BYTES[byte as usize]
}

/// Whether `name` has only the characters of a bare name.
pub(crate) fn is_bare(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(is_name_byte)
}

/// Whether `name` can stand bare among an instruction's inputs, where it must not look like a
/// value or a clause.
pub(crate) fn is_bare_input(name: &str) -> bool {
    let is_number = |digits: &str| !digits.is_empty() && digits.bytes().all(|b| b.is_ascii_digit());
    is_bare(name) && !name.strip_prefix('v').is_some_and(is_number) && !CLAUSES.contains(&name)
}

/// Whether `name` can stand bare as an operand's policy.
pub(crate) fn is_bare_policy(name: &str) -> bool {
    is_bare(name) && !POLICY_WORDS.contains(&name)
}

/// Whether a machine's `name` can stand bare everywhere.
pub(crate) fn is_ordinary(name: &str) -> bool {
    is_bare_input(name) && is_bare_policy(name)
}

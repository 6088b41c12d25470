//! Functions' names as symbols of the GNU assembler.

use iced_x86::Register;
use std::collections::HashSet;
use std::sync::LazyLock;

/// The operators and sizes of Intel syntax, the registers that `iced-x86` spells otherwise, and the
/// runtime's own symbols that have no dot.
const WORDS: &str = "and eq ge gt le lt mod ne not offset or shl shr xor byte word dword fword \
    qword mmword tbyte oword xmmword ymmword zmmword near far short flat ptr st axl bxl cxl dxl \
    eiz riz r8b r9b r10b r11b r12b r13b r14b r15b runtime out_of_fuel";

static RESERVED: LazyLock<HashSet<String>> = LazyLock::new(|| {
    let registers = Register::values().map(|register| format!("{register:?}"));
    let debug_registers = (0..16).map(|number| format!("db{number}"));
    let cells = super::Cell::ALL.map(|cell| format!("{cell:?}"));
    let words = WORDS.split_whitespace().map(String::from);
    registers.chain(debug_registers).chain(cells).chain(words).map(|it| it.to_lowercase()).collect()
});

/// An identifier that means nothing else is its own symbol. Any other name gets `fn.` before it,
/// and `.XX` for each byte that an identifier cannot have, so no two names share a symbol. Quotes
/// would not do: in Intel syntax the assembler takes `"rax"` for the register.
pub fn symbol(name: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    let starts_well = name.starts_with(|c: char| !c.is_ascii_digit());
    if starts_well && name.bytes().all(is_plain) && !RESERVED.contains(&name.to_lowercase()) {
        return name.into();
    }
    let spell =
        |byte| if is_plain(byte) { char::from(byte).into() } else { format!(".{byte:02x}") };
    "fn.".to_owned() + &String::from_iter(name.bytes().map(spell))
}

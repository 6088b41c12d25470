//! A script as text, in the manner of MIR. Errors point into it.

use crate::import::{Script, Step};
use crate::record::{Inst, Operand, Reg, Register};
use crate::target::Target;
use std::ops::Range;

pub struct Listing {
    pub text: String,
    /// Where the code of each step is.
    pub spans: Vec<Range<usize>>,
}

pub fn register_name(target: &Target, register: Register, sub: usize) -> String {
    let name = match register {
        Register::Physical(number) => format!("${}", target.name(number)),
        Register::Virtual(number) => format!("%{number}"),
    };
    if sub == 0 { name } else { format!("{name}.{}", target.tables.indices[sub].name) }
}

impl Listing {
    /// A line is the allocated instruction, and after `;` the one before allocation. Either may be missing.
    pub fn new(script: &Script<'_>) -> Self {
        let mut listing = Self { text: String::new(), spans: Vec::new() };
        for &step in &script.steps {
            let (indent, code, comment) = match step {
                Step::Block(position) => {
                    ("", format!("bb.{}:", script.round.before.blocks[position].number), None)
                }
                Step::Source(source) => {
                    ("  ; ", inst_text(script, script.sources[source], true), None)
                }
                Step::Machine(inst) => ("  ", inst_text(script, inst, true), None),
                Step::Paired(source, inst) => {
                    let before = script.sources[source];
                    let has_virtual = before.regs().any(|(_, reg)| reg.physical().is_none());
                    (
                        "  ",
                        inst_text(script, inst, true),
                        has_virtual.then(|| inst_text(script, before, false)),
                    )
                }
            };
            listing.text += indent;
            listing.spans.push(listing.text.len()..listing.text.len() + code.len());
            listing.text += &code;
            listing.text.extend(comment.map(|it| format!("  ; {it}")));
            listing.text.push('\n');
        }
        listing
    }
}

/// Implicit operands that carry no value are left out, and unless `with_fixed`, all implicit physical ones.
pub fn inst_text(script: &Script<'_>, inst: &Inst, with_fixed: bool) -> String {
    let is_shown = |reg: &Reg| {
        let is_idle = reg.is(Reg::DEAD) || script.round.allocatable(reg).is_none();
        !reg.is(Reg::IMPLICIT) || reg.physical().is_none() || with_fixed && !is_idle
    };
    let is_result =
        |it: &&Operand| it.reg().is_some_and(|reg| reg.is(Reg::DEF) && !reg.is(Reg::IMPLICIT));
    let (results, others) =
        inst.operands.split_at(inst.operands.iter().take_while(is_result).count());
    let is_asm = script.target.meaning(inst).is_assembly();
    let list = |operands: &[Operand], are_results| {
        let is_hidden =
            |at: usize| operands.get(at).and_then(Operand::reg).is_some_and(|it| !is_shown(it));
        // Inline assembly has a number before each operand, which goes with it.
        let is_its_flag =
            |at: usize| is_asm && matches!(operands[at], Operand::Imm(_)) && is_hidden(at + 1);
        let shown = (0..operands.len()).filter(|&at| !is_hidden(at) && !is_its_flag(at));
        Vec::from_iter(shown.map(|at| operand_text(script, &operands[at], are_results))).join(", ")
    };
    let assigned = if results.is_empty() { String::new() } else { list(results, true) + " = " };
    format!("{assigned}{} {}", script.target.opcode(inst), list(others, false)).trim_end().into()
}

fn operand_text(script: &Script<'_>, operand: &Operand, is_result: bool) -> String {
    match *operand {
        Operand::Reg(reg) => {
            let role = match (reg.is(Reg::IMPLICIT), reg.is(Reg::DEF)) {
                (true, true) => "implicit-def ",
                (true, false) => "implicit ",
                (false, true) if !is_result => "def ",
                _ => "",
            };
            let flags = [(Reg::UNDEF, "undef "), (Reg::EARLY_CLOBBER, "early-clobber ")];
            let flags: String = flags.iter().filter(|it| reg.is(it.0)).map(|it| it.1).collect();
            format!("{role}{flags}{}", register_name(script.target, reg.register, reg.sub))
        }
        Operand::Imm(value) => value.to_string(),
        Operand::Frame(index @ 0..) => format!("%stack.{index}"),
        Operand::Frame(index) => format!("%fixed-stack({index})"),
        Operand::Mask(_) => "<regmask>".into(),
        Operand::Block(number) => format!("%bb.{number}"),
        Operand::Symbol(symbol) => script.round.symbols[symbol].text.replace(char::is_control, " "),
    }
}

//! The disassembly of emitted code, with the function's own names.

use super::symbol::symbol;
use super::{Cell, Code, Line};
use crate::program::link::Routine;
use crate::x64::Place;
use iced_x86::{Decoder, DecoderOptions, Formatter, Instruction, IntelFormatter};
use iced_x86::{MemorySizeOptions, OpKind, SymbolResolver, SymbolResult};
use std::collections::HashMap;

/// Comments start in this column.
const COMMENT_COLUMN: usize = 44;

struct Symbols(HashMap<u64, String>);

impl SymbolResolver for Symbols {
    fn symbol(
        &mut self,
        instruction: &Instruction,
        _: u32,
        operand: Option<u32>,
        address: u64,
        _: u32,
    ) -> Option<SymbolResult<'_>> {
        let named = match instruction.op_kind(operand?) {
            OpKind::Memory => instruction.is_ip_rel_memory_operand(),
            kind => kind == OpKind::NearBranch64,
        };
        self.0.get(&address).filter(|_| named).map(|name| SymbolResult::with_str(address, name))
    }
}

impl Code<'_> {
    /// The disassembly of the program's function number `function`, as the GNU assembler reads it
    /// after `.intel_syntax noprefix`. Comments give the opcode that each piece is for, and the
    /// stack map of each safepoint.
    ///
    /// # Panics
    /// If the program has no such function.
    pub fn listing(&self, function: usize) -> String {
        let (extent, routine) = (self.extents[function].clone(), &self.program.routines[function]);
        let (bytes, start) = (&self.bytes[extent.clone()], extent.start as u64);
        let decode = || Decoder::with_ip(64, bytes, start, DecoderOptions::NONE).into_iter();
        let from = |offset| self.lines.partition_point(|&(at, _)| at < offset);
        let lines = &self.lines[from(extent.start)..from(extent.end)];
        let symbols = self.symbols(routine, lines, decode());

        let mut formatter =
            IntelFormatter::with_options(Some(Box::new(Symbols(symbols.clone()))), None);
        let options = formatter.options_mut();
        options.set_space_after_operand_separator(true);
        options.set_hex_prefix("0x");
        options.set_hex_suffix("");
        options.set_uppercase_hex(false);
        options.set_show_branch_size(false);
        options.set_rip_relative_addresses(true);
        options.set_memory_size_options(MemorySizeOptions::Minimal);

        let (mut text, mut lines) = (String::new(), lines.iter().peekable());
        if symbol(&routine.name) != routine.name {
            text += &format!("# function {:?}\n", routine.name);
        }
        for instruction in decode() {
            let mut comment = String::new();
            while let Some(&(_, line)) = lines.next_if(|&&(at, _)| at as u64 <= instruction.ip()) {
                comment = describe(routine, line);
            }
            if let Some(label) = symbols.get(&instruction.ip()) {
                text += &format!("{label}:\n");
            }
            comment += &self.stack_map(instruction.next_ip() as usize);
            let mut line = String::from("  ");
            formatter.format(&instruction, &mut line);
            text += &match comment.trim_start() {
                "" => line + "\n",
                comment => format!("{line:COMMENT_COLUMN$} # {comment}\n"),
            };
        }
        text
    }

    fn symbols(
        &self,
        routine: &Routine,
        lines: &[(usize, Line)],
        instructions: impl Iterator<Item = Instruction>,
    ) -> HashMap<u64, String> {
        let cells =
            Cell::ALL.map(|cell| (cell.offset() as u64, format!("{cell:?}").to_lowercase()));
        let mut symbols = HashMap::from(cells);
        symbols.extend(self.symbols.iter().map(|(at, name)| (*at as u64, name.clone())));
        let own = symbol(&routine.name);
        for &(at, line) in lines {
            if let Line::Block(block) = line {
                let name = if block == 0 {
                    own.clone()
                } else {
                    format!("{own}.b{}", routine.blocks[block].number)
                };
                symbols.entry(at as u64).or_insert(name);
            }
        }
        let mut locals = 0..;
        for target in instructions.map(|it| it.near_branch_target()).filter(|&target| target != 0) {
            symbols.entry(target).or_insert_with(|| {
                match self.extents.binary_search_by_key(&target, |extent| extent.start as u64) {
                    Ok(callee) => symbol(&self.program.routines[callee].name),
                    Err(_) => format!("{own}.L{}", locals.next().unwrap_or(0)),
                }
            });
        }
        symbols
    }

    fn stack_map(&self, returns_to: usize) -> String {
        let roots = self.site(returns_to).into_iter().flat_map(|site| &site.roots);
        let roots = roots.map(|&(kind, place)| match place {
            Place::Reg(reg) => format!("{kind} {:?}", reg.register()).to_lowercase(),
            Place::Stack(offset) => format!("{kind} [rsp+{offset:#x}]"),
        });
        match roots.collect::<Vec<_>>().join(", ") {
            none if none.is_empty() => none,
            roots => format!(" (roots: {roots})"),
        }
    }
}

fn describe(routine: &Routine, line: Line) -> String {
    let name = |step: usize| routine.steps[step].inst.op.spec().name;
    match line {
        Line::Block(_) => String::new(),
        Line::Step(step) => name(step).into(),
        Line::Moves => "moves".into(),
        Line::Bailout(step) => format!("bail out of {}", name(step)),
    }
}

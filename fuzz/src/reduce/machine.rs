//! Shrinking the machine, as text: whatever the function still names then fails to parse.

use super::Reducer;
use crate::detect::usable_types;
use crate::draft::Draft;
use regproof_lir::Machine;
use regproof_lir::text::{self, Version};

/// What version 1 of the text form takes for granted. No machine is simpler, and the allocator
/// under test may read no other version.
const PLAIN: [[&str; 2]; 2] = [["byte_order", "little"], ["upper_bits", "ignored"]];

impl Reducer<'_, '_> {
    /// Says whether anything was taken out.
    pub(super) fn shrink_machine(&mut self) -> bool {
        let before = self.best.0.machine.clone();
        self.try_version_1();
        for class in before.classes().collect::<Vec<_>>().into_iter().rev() {
            let regs = before.regs().filter(|&reg| before.reg_class(reg) == class);
            let regs: Vec<&str> = regs.map(|reg| before.reg_name(reg)).collect();
            let lines = without_registers(&self.machine_lines(), &regs);
            self.try_machine(&without_class(lines, before.class_name(class)));
        }
        for at in (1..self.machine_lines().len() - 1).rev() {
            let mut lines = self.machine_lines();
            let is_kept = |line: Line| line[0] == "class" || PLAIN.iter().any(|it| line == it);
            if at + 1 < lines.len() && !is_kept(lines.remove(at)) {
                self.try_machine(&lines);
            }
        }
        for plain in PLAIN {
            let mut lines = self.machine_lines();
            if lines.iter().all(|line| *line != plain) {
                lines.retain(|line| line[0] != plain[0]);
                lines.insert(lines.len() - 1, plain.map(String::from).into());
                self.try_machine(&lines);
            }
        }
        self.remove_registers();
        self.best.0.machine != before
    }

    /// Takes out at once all that only version 2 can say, such as a built-in machine's abilities.
    fn try_version_1(&mut self) {
        let machine = &self.best.0.machine;
        let mut source = String::from(Version::One.line());
        Version::One.print_machine(&mut source, machine);
        if let Some(plain) = source.parse().ok().filter(|plain| plain != machine) {
            self.try_machine(&lines(&plain));
        }
    }

    fn remove_registers(&mut self) {
        let mut size = self.best.0.machine.regs().len() / 2;
        while size > 0 {
            let machine = self.best.0.machine.clone();
            let names: Vec<&str> = machine.regs().map(|reg| machine.reg_name(reg)).collect();
            for chunk in names.rchunks(size) {
                self.try_machine(&without_registers(&self.machine_lines(), chunk));
            }
            size /= 2;
        }
    }

    fn machine_lines(&self) -> Vec<Line> {
        lines(&self.best.0.machine)
    }

    fn try_machine(&mut self, lines: &[Line]) {
        let mut source = String::from(Version::Two.line());
        source.extend(lines.iter().map(|words| words.join(" ") + "\n"));
        let (case, allocation) = &self.best;
        text::print_function(&mut source, &case.machine, &case.body, allocation.as_ref());
        let unit = text::parse(&source).ok().and_then(|mut module| module.functions.pop());
        // An allocator may count on a register to allocate, as every generated machine has one.
        if let Some(unit) = unit.filter(|unit| !usable_types(&unit.machine).is_empty()) {
            self.accept(
                Machine::clone(&unit.machine),
                Draft::read(&unit.body, unit.allocation.as_ref()),
            );
        }
    }
}

/// The words of a line.
type Line = Vec<String>;

fn lines(machine: &Machine) -> Vec<Line> {
    let mut source = String::new();
    text::print_machine(&mut source, machine);
    let lines = source.lines().map(|line| line.split_whitespace().map(String::from).collect());
    lines.filter(|line: &Line| !line.is_empty()).collect()
}

fn without_registers(lines: &[Line], regs: &[&str]) -> Vec<Line> {
    let shorten = |line: &Line| {
        let first = match line[0].as_str() {
            "regs" | "saved" | "scratch" | "reserved" | "zero" => 1,
            "overlap" if regs.contains(&line[1].as_str()) => return None,
            "set" | "overlap" => 3,
            _ => return Some(line.clone()),
        };
        let kept = line[first..].iter().filter(|name| !regs.contains(&name.as_str()));
        Some(line[..first].iter().chain(kept).cloned().collect())
            .filter(|line: &Line| line.len() > first)
    };
    lines.iter().filter_map(shorten).collect()
}

/// The class's registers must be gone already.
fn without_class(mut lines: Vec<Line>, class: &str) -> Vec<Line> {
    let mut is_inside = false;
    lines.retain(|line| match line[0].as_str() {
        "class" => {
            is_inside = line[1] == class;
            !is_inside
        }
        "widths" | "zeroes" | "keeps" | "exchanges" | "immovable" => !is_inside,
        "cross_moves" => line[1] != class && line[2] != class,
        "type" => line[3] != class,
        _ => true,
    });
    lines
}

//! The checker's errors, in regalloc2's names.

use super::instruction::kept;
use super::raiser::{Raiser, class_of, next_inst};
use crate::error::Error;
use regalloc2::{Edit, Function, InstPosition, ProgPoint, RegClass, VReg};
use regproof_checker::{CheckError, Site};
use regproof_lir::{self as lir, Location, Machine, Names, Point};

struct Namer<'a, F> {
    raiser: &'a Raiser<'a, F>,
    /// The class of what the error is about, on which the name of a slot depends.
    class: RegClass,
    /// The edit that is at fault, whose destination has the name of its own class, and the location of the
    /// value that it destroys.
    culprit: Option<(&'a Edit, Location)>,
}

impl<F: Function> Raiser<'_, F> {
    pub(super) fn explain(&self, error: &CheckError) -> Error {
        let (site, value, location) = match error.read() {
            Some(read) => (read.site, Some(read.value), Some(read.location)),
            None => (error.site(), error.value(), error.location()),
        };
        let vreg = value.and_then(|v| Some(VReg::new(v.index(), self.survey.classes[v.index()]?)));
        let (inst, moved) = match site {
            Site::Inst(inst) | Site::Operand(inst, _) | Site::Label(_, inst) => {
                (self.numbers.original_inst(inst), None)
            }
            Site::Move(Point::Before(inst), step) => {
                let edit = self.edit(inst, step);
                (edit.map(|(_, point, _)| point.inst()), edit.map(|(.., edit)| class_of(edit)))
            }
            _ => (None, None),
        };
        let class = vreg.map(VReg::class).or(moved).unwrap_or(RegClass::Int);
        let culprit = match error.site() {
            Site::Move(Point::Before(inst), step) => self.edit(inst, step).map(|(.., edit)| edit),
            _ => None,
        };
        let namer = Namer { raiser: self, class, culprit: culprit.zip(error.available()) };
        Error {
            is_invalid_input: error.is_malformed_function(),
            rule: error.kind().rule(),
            inst,
            vreg,
            allocation: location.map(|location| self.storage.allocation(location, class)),
            further: error.further().iter().map(|it| self.explain(it)).collect(),
            message: error.display_alone(&self.storage.machine, &namer).to_string(),
        }
    }

    /// The position, point and content of the edit that became move `step` before `inst`.
    fn edit(&self, inst: lir::Inst, step: u32) -> Option<(usize, ProgPoint, &Edit)> {
        let (edits, inst) =
            (self.output?.edits.iter().enumerate(), self.numbers.original_inst(inst)?);
        let edits = edits.map(|(number, (point, edit))| (number, *point, edit));
        edits
            .filter(|&(_, point, _)| next_inst(self.function, point) == Some(inst))
            .nth(step as usize)
    }
}

pub(super) fn edit_name(number: usize, point: ProgPoint, Edit::Move { from, to }: &Edit) -> String {
    let side = if point.pos() == InstPosition::Before { "before" } else { "after" };
    format!("edit {number} ({from} -> {to} {side} inst{})", point.inst().index())
}

impl<F: Function> Names for Namer<'_, F> {
    fn block_name(&self, block: lir::Block) -> String {
        let original = self.raiser.numbers.original_block(block);
        original.map_or("the entry".into(), |block| format!("block{}", block.index()))
    }

    fn inst_name(&self, inst: lir::Inst) -> String {
        let original = self.raiser.numbers.original_inst(inst);
        original.map_or("the entry".into(), |inst| format!("inst{}", inst.index()))
    }

    fn operand_name(&self, inst: lir::Inst, operand: u32) -> String {
        let original = self.raiser.numbers.original_inst(inst);
        let position =
            original.map_or(0, |inst| kept(self.raiser.function, inst)[operand as usize]);
        format!("operand {position} of {}", self.inst_name(inst))
    }

    fn move_name(&self, inst: lir::Inst, step: u32) -> String {
        let edit = self.raiser.edit(inst, step);
        edit.map_or("an edit".into(), |(number, point, edit)| edit_name(number, point, edit))
    }

    fn label_range_name(&self, range: u32) -> String {
        format!("debug location {}", self.raiser.range_owners[range as usize])
    }

    fn location_name(&self, _: &Machine, location: Location) -> String {
        let named = |class| self.raiser.storage.allocation(location, class);
        match self.culprit {
            Some((edit @ Edit::Move { to, .. }, victim))
                if location != victim && named(class_of(edit)) == *to =>
            {
                to.to_string()
            }
            _ => named(self.class).to_string(),
        }
    }
}

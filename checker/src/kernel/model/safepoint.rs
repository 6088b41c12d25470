//! Slow paths and the collector.

use super::Model;
use super::access::manner;
use crate::kernel::fault::{Part, Verdict, item};
use crate::kernel::input::{Area, EARLY_OUTPUT, Input, Inst, LISTS_LIVE, NONE, Span};
use crate::kernel::program::{Cause, Kind, Why, own};

impl Model {
    pub fn safepoint(&mut self, input: &Input, number: u32) -> Verdict {
        let (inst, why) = (&input.insts[number], own(item(Part::Inst, number)));
        if inst.has(LISTS_LIVE) {
            self.slow_path(input, inst, why.because(Cause::NotLive))?;
        }
        for at in inst.roots.start..inst.roots.end {
            let root = input.roots[at];
            if !root.is_temp {
                let ty = input.values[root.subject].ty;
                self.read(
                    input,
                    self.values[root.subject],
                    ty,
                    root.place,
                    ty.size,
                    own(item(Part::Root, at)),
                )?;
            }
        }
        self.read_bases(input, inst.roots)?;
        self.collect(why);
        for at in inst.roots.start..inst.roots.end {
            let root = input.roots[at];
            if !root.is_temp {
                let (value, ty) = (self.values[root.subject], input.values[root.subject].ty);
                self.write(
                    input,
                    root.place,
                    ty.size,
                    value,
                    manner(ty, false),
                    own(item(Part::Root, at)),
                )?;
            }
        }
        // A base that is not a root itself is stale by now.
        self.read_bases(input, inst.roots)
    }

    fn slow_path(&mut self, input: &Input, inst: &Inst, why: Why) -> Verdict {
        let mut kept = input.units(input.masks[inst.live]);
        for (_, &operand) in input.operands.each(inst.operands.start, inst.operands.end) {
            if operand.role == EARLY_OUTPUT && operand.place.area == Area::Reg {
                kept = kept.or(input.machine.regs[operand.place.index].units);
            }
        }
        let lost = self.cells.tracked.minus(kept);
        self.for_owed(Kind::Spare, lost, why);
        self.destroy_units(lost.minus(self.owed), why)
    }

    fn read_bases(&mut self, input: &Input, roots: Span) -> Verdict {
        for at in roots.start..roots.end {
            let root = input.roots[at];
            if !root.is_temp && input.values[root.subject].base != NONE {
                let base = input.values[root.subject].base;
                let (ty, why) =
                    (input.values[base].ty, own(item(Part::Root, at)).because(Cause::Base));
                self.read(input, self.values[base], ty, root.base, ty.size, why)?;
            }
        }
        Ok(())
    }

    pub fn collect(&mut self, why: Why) {
        self.emit(Kind::Collect, 0, 0, why);
        self.collections = self.collections.strict_add(1);
    }
}

//! Rematerialization of an instruction that has inputs. In LIR a remake has one output, which has no other
//! definition, so each element of the result is a `pure` instruction of its own.

use super::output::Draft;
use super::{Importer, Refusal, Result};
use crate::record::{Operand, Reg};
use regproof_lir::{Attributes, Location, Move, Value};

/// A source that the machine runs again.
#[derive(Default)]
pub struct Remade {
    /// The elements of its result, once they are known.
    values: Vec<Value>,
    /// Whether some remake has an operand that is in no register.
    pub in_memory: bool,
}

impl Importer<'_> {
    /// Runs the source `original` again, with the registers of `inputs` for its explicit inputs.
    pub(super) fn remake<'o>(
        &mut self,
        original: usize,
        inputs: impl Iterator<Item = &'o Operand>,
        to: &[Location],
    ) -> Result<()> {
        let mut locations = Vec::new();
        for (old, new) in self.script.sources[original].explicit_inputs().zip(inputs) {
            if let (Some(old), Some(new)) = (old.reg(), new.reg())
                && self.script.round.allocatable(old).is_some()
                && !old.is(Reg::UNDEF)
            {
                locations.extend(self.places.of(new)?.into_iter().map(|place| place.location));
            }
        }
        for (value, &to) in self.remade_values(original)?.into_iter().zip(to) {
            let from = self.values.out.builder.add_remake(value, locations.iter().copied());
            self.values.out.moves(&[Move::new(from, to)]);
        }
        Ok(())
    }

    pub(super) fn remade_values(&mut self, original: usize) -> Result<Vec<Value>> {
        if self.remade[&original].values.is_empty() {
            let (inst, round) = (self.script.sources[original], self.script.round);
            let is_simple = |reg: &Reg| match reg.physical() {
                Some(_) => {
                    round.allocatable(reg).is_none() || reg.is(Reg::DEF) && reg.is(Reg::DEAD)
                }
                None => {
                    reg.is(Reg::DEF) == reg.is(Reg::IMPLICIT)
                        && (reg.tied.is_none() || reg.is(Reg::UNDEF))
                }
            };
            let result =
                inst.result().filter(|_| inst.regs().skip(1).all(|(_, reg)| is_simple(reg)));
            let cause = "it repeats an instruction that has several results, or implicit inputs";
            for part in self.values.parts(result.ok_or_else(|| Refusal::unchecked(cause))?)? {
                let part = self.computed(part);
                let value =
                    self.values.out.value(self.registers.ty(part.bank, part.size), part.subject);
                self.remade.entry(original).or_default().values.push(value);
            }
        }
        Ok(self.remade[&original].values.clone())
    }

    /// Adds the original itself.
    pub(super) fn add_remade(&mut self, opcode: &str, draft: Draft) {
        let (outputs, inputs): (Vec<_>, Vec<_>) =
            draft.operands.into_iter().partition(|it| it.0.role().is_output());
        for output in outputs {
            let (operands, clobbers) = ([&inputs[..], &[output]].concat(), draft.clobbers.clone());
            let out = &mut self.values.out;
            out.add(
                out.block,
                opcode,
                Draft { operands, clobbers, attributes: Attributes::PURE, ..Draft::default() },
            );
        }
    }
}

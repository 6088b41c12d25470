//! The rules on outputs and temps that name an input: ties, copies and parts.

use super::operands::Context;
use super::values::Values;
use super::{Checked, Problem, parts, slots, type_mismatch};
use crate::constraints::tied_inputs;
use crate::{Function, Policy, Role, Value};
use alloc::{format, vec::Vec};

#[derive(Default)]
pub(super) struct Links {
    /// For each input, its position among the operands, and that of what is tied to it.
    inputs: Vec<(usize, Option<usize>)>,
    recoverable: Vec<Value>,
}

impl Links {
    /// Also gives each reachable copy its source.
    pub fn check(&mut self, cx: &Context<'_, impl Function>, values: &mut Values) -> Checked {
        let operands = || cx.operands.iter().enumerate();
        self.inputs.clear();
        self.inputs.extend(operands().filter(|o| o.1.role().is_input()).map(|(at, _)| (at, None)));
        for (at, operand) in operands() {
            let policy = operand.policy();
            if let Some([first, second]) = tied_inputs(policy) {
                self.tie(cx, at, first)?;
                if first != second {
                    self.tie(cx, at, second)?;
                } else if matches!(policy, Policy::TiedEither(..)) {
                    return Err(cx.error(Problem::Tie, at, "`tied K or L` names two inputs"));
                }
            } else if let Policy::Same(number) = policy {
                let input = self.input(cx, at, number)?.0;
                if cx.ty(at) != cx.ty(input) {
                    let error =
                        type_mismatch(cx.machine, cx.ty(input), "copy", cx.ty(at), cx.place(input));
                    return Err(error.about(cx.value(input)).see(cx.place(at), "the copy"));
                } else if cx.is_reachable {
                    values.set_source(cx.value(at), values.source(cx.value(input)));
                }
            } else if matches!(policy, Policy::Part(_) | Policy::Insert(_) | Policy::Undefined) {
                let first: Vec<usize> = self.inputs.iter().take(2).map(|input| input.0).collect();
                parts::check(cx, at, &first)?;
            }
        }
        Ok(())
    }

    /// The entry for input `number`, which operand `at` names.
    #[inline]
    fn input(
        &mut self,
        cx: &Context<'_, impl Function>,
        at: usize,
        number: u16,
    ) -> Checked<&mut (usize, Option<usize>)> {
        self.inputs.get_mut(usize::from(number)).ok_or_else(|| {
            let cause =
                format!("there is no input {number}: inputs count from 0, skipping literals");
            cx.error(Problem::Tie, at, cause)
        })
    }

    /// Checks the tie of operand `at` to input `number`.
    #[inline]
    fn tie(&mut self, cx: &Context<'_, impl Function>, at: usize, number: u16) -> Checked {
        let (input, partner) = self.input(cx, at, number)?;
        let (input, rival) = (*input, partner.replace(at));
        let refuse =
            |cause, other, how| Err(cx.error(Problem::Tie, at, cause).see(cx.place(other), how));
        match (cx.operands[input].role(), cx.operands[input].policy(), rival) {
            (_, _, Some(rival)) => {
                refuse("two operands are tied to one input", rival, "the other one")
            }
            (Role::LateInput, ..) => refuse("a tied input cannot be `late`", input, "the input"),
            _ if cx.class(at) != cx.class(input) => {
                refuse("a tied input must be of the same class", input, "the input")
            }
            (_, Policy::Stack, _) if matches!(cx.operands[at].policy(), Policy::TiedAny(_)) => {
                Ok(())
            }
            (_, Policy::Stack, _) if cx.is_narrowed(at) => {
                let needs = "is tied to an input in a slot";
                Err(slots::refusal(cx.machine, cx.function, cx.value(at), cx.place(at), needs))
            }
            (_, Policy::Stack | Policy::Out(_) | Policy::Unread, _) => {
                refuse("a tied input must be able to take a register", input, "the input")
            }
            _ => Ok(()),
        }
    }

    /// Checks the `recovered` entries of the instruction that [`check`](Self::check) has just taken.
    pub fn recovered(&mut self, cx: &Context<'_, impl Function>) -> Checked {
        let is_plain_output = |at: usize| {
            cx.operands[at].role().is_output()
                && matches!(cx.operands[at].policy(), Policy::Tied(_))
                && !cx.is_narrowed(at)
        };
        let tied = self.inputs.iter().filter(|(_, partner)| partner.is_some_and(is_plain_output));
        self.recoverable.clear();
        self.recoverable.extend(tied.map(|&(at, _)| cx.value(at)));
        self.recoverable.sort_unstable();
        let mut entries =
            (0..cx.operands.len()).filter(|&at| cx.operands[at].role() == Role::Recovered);
        match entries.find(|&at| self.recoverable.binary_search(&cx.value(at)).is_err()) {
            None => Ok(()),
            Some(at) => {
                let cause = "is `recovered`, but is not an input with an output tied to it by a plain `tied K`";
                Err(cx.error(Problem::Recovered, at, cause).about(cx.value(at)))
            }
        }
    }
}

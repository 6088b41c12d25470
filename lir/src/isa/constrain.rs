//! Giving an instruction its opcode's constraints.
//!
//! A constraint that is left out is supplied. `reg` counts as left out, being the default. One that
//! is written must be the opcode's, except that a policy may be narrower.

use super::signature::{Decoded, Written};
use super::target::Arguments;
use super::{Clobbers, DecodeError, Gpr, Guard, Input, Instruction, Op, Place as At, Target, Term};
use crate::body::Unlinked;
use crate::span::Span;
use crate::{Body, Clobber, Function, Inst, Machine, Names, Opcode, Operand, Place, Policy};
use crate::{Reg, RegSet, Role, Safepoint, Type};
use alloc::{collections::BTreeMap, format, string::String, string::ToString, vec::Vec};

/// The instruction `inst` of `body`, if it is executable and fits its opcode on `target`. Those of
/// a body that was read or built for that machine always fit.
///
/// For regproof's own crates: it may change in any release.
pub fn decode(target: &Target, body: &Body, inst: Inst) -> Result<Instruction, DecodeError> {
    let mut written = Written::new(target, body, inst)?;
    let decoded = written.signature()?;
    if written.operands(&decoded)? != body.operand_slice(inst)
        || written.clobbers(&decoded)? != body.clobbers(inst)
    {
        return written.refuse("has the constraints of another machine");
    }
    Ok(decoded)
}

/// Checks the executable instructions of `body`, and adds what they leave out. A temp goes last,
/// so no operand changes its position.
pub(crate) fn supply(machine: &Machine, body: &mut Body) -> Result<(), Unlinked> {
    let mut insts = (0..body.num_insts() as u32).map(Inst::new);
    if !insts.clone().any(|inst| is_bare(body, inst)) {
        return Ok(());
    }
    let target = Target::new(machine);
    let mut operands = Vec::with_capacity(body.operands.len());
    let mut runs = Vec::with_capacity(body.num_insts());
    let mut lists = BTreeMap::from([(RegSet::EMPTY, 0)]);
    insts
        .try_for_each(|inst| {
            let start = operands.len();
            if is_bare(body, inst) {
                operands.extend(supply_one(&target, body, inst, &mut lists)?);
            } else {
                operands.extend(body.operands(inst));
            }
            runs.push(Span::new(start, operands.len()));
            Ok(())
        })
        .map_err(|DecodeError { place, message }| Unlinked { place, phi_input: None, message })?;
    body.insts.iter_mut().zip(runs).for_each(|(data, run)| data.operands = run);
    body.operands = operands;
    Ok(())
}

fn is_bare(body: &Body, inst: Inst) -> bool {
    matches!(body.opcode(inst), Opcode::Executable(..))
}

/// Sets all but the operands, which it returns. `lists` has the clobber lists added so far.
fn supply_one(
    target: &Target,
    body: &mut Body,
    inst: Inst,
    lists: &mut BTreeMap<RegSet, u32>,
) -> Decoded<Vec<Operand>> {
    let mut written = Written::new(target, body, inst)?;
    let decoded = written.signature()?;
    let (operands, clobbers) = (written.operands(&decoded)?, written.clobbers(&decoded)?);
    written.check_marks()?;
    if decoded.op == Op::Const
        && let Some(literal) = written.sole_literal(decoded.outputs[0].kind)
    {
        body.literals[body.insts[inst.index()].literals.start as usize].literal = literal;
    }
    let data = &mut body.insts[inst.index()];
    (data.safepoint, data.constant) = (decoded.op.spec().safepoint, decoded.op == Op::Const);
    if body.clobbers[data.clobbers as usize].0 != clobbers {
        data.clobbers = *lists.entry(clobbers).or_insert_with(|| {
            body.clobbers.push((clobbers, clobber_list(target.machine(), clobbers)));
            body.clobbers.len() as u32 - 1
        });
    }
    Ok(operands)
}

fn clobber_list(machine: &Machine, regs: RegSet) -> Vec<Clobber> {
    match machine.sets().find(|&set| regs.len() > 1 && machine.set_regs(set) == regs) {
        Some(set) => [set.into()].into(),
        None => regs.iter().map(Clobber::Reg).collect(),
    }
}

impl Written<'_> {
    fn operands(&self, inst: &Instruction) -> Decoded<Vec<Operand>> {
        let mut operands = self.body.operand_slice(self.inst).to_vec();
        let mut arguments = Arguments::default();
        for term in &inst.outputs {
            let place = self.spec.output.place;
            let early = matches!(place, At::EarlyFixed(_));
            let base = if early { Operand::early_output } else { Operand::output }(term.value);
            let policy = self.policy(place, self.ty(term), &mut arguments)?;
            operands[term.position] = self.merge(term.position, base.with(policy))?;
        }
        // Undoing the operation takes the other input, so that must outlive the output's write.
        let undone = inst.snapshot.iter().any(|term| term.operand.role() == Role::Recovered);
        for (at, input) in inst.inputs.iter().enumerate() {
            let Input::Value(term) = input else { continue };
            let base = if undone && at == 1 { Operand::late_input } else { Operand::input };
            let policy = self.policy(self.input_port(at).place, self.ty(term), &mut arguments)?;
            operands[term.position] = self.merge(term.position, base(term.value).with(policy))?;
        }
        for term in &inst.snapshot {
            operands[term.position] = self.snapshot_entry(inst, term)?;
        }
        self.temp(inst, &mut operands)?;
        Ok(operands)
    }

    fn ty(&self, term: &Term) -> Type {
        self.body.value_type(term.value)
    }

    /// The type of input 0, which every opcode with a temp or a single clobber has.
    fn first_type(&self, inst: &Instruction) -> Type {
        inst.values().next().map_or(Type::default(), |term| self.ty(term))
    }

    fn policy(&self, place: At, ty: Type, arguments: &mut Arguments) -> Decoded<Policy> {
        let on_stack = if self.op == Op::Entry { Policy::Arg } else { Policy::Out };
        Ok(match place {
            At::Reg | At::Immediate(_) => Policy::Reg,
            At::Any => Policy::Any,
            At::Fixed(gpr) | At::EarlyFixed(gpr) => Policy::Fixed(self.register(gpr, ty)?),
            At::Tied(input) => Policy::Tied(input),
            At::Same => Policy::Same(0),
            At::Result => self.target.result(ty).map_or(Policy::Reg, Policy::Fixed),
            At::Argument => match arguments.next(self.target, ty, on_stack) {
                Some(policy) => policy,
                None => return self.refuse("has more than 65536 bytes of stack arguments"),
            },
        })
    }

    fn register(&self, gpr: Gpr, ty: Type) -> Decoded<Reg> {
        let machine = self.target.machine();
        let class = machine.type_class(ty);
        self.target.find(class, &gpr.names()).map_or_else(
            || {
                let name = gpr.names()[usize::from(machine.class_size(class) < 8)];
                let class = machine.class_name(class);
                self.refuse(format!("needs `{name}` to be allocatable in class `{class}`"))
            },
            Ok,
        )
    }

    /// The operand at `position`, with what it leaves out taken from `wanted`.
    fn merge(&self, position: usize, wanted: Operand) -> Decoded<Operand> {
        let written = self.body.operand_slice(self.inst)[position];
        let name = || wanted.value().map_or("its temp".into(), |value| self.body.value_name(value));
        match written.role() {
            role if role == wanted.role() => {}
            Role::EarlyOutput => {
                return self.refuse_operand(position, format!("does not write {} early", name()));
            }
            Role::LateInput => {
                return self.refuse_operand(position, format!("does not read {} late", name()));
            }
            _ => {}
        }
        match (written.policy(), wanted.policy()) {
            (Policy::Reg, _) => Ok(wanted),
            (written, own) if written == own => Ok(wanted),
            (narrower @ (Policy::Fixed(_) | Policy::Subset(_)), Policy::Reg | Policy::Any)
            | (narrower @ Policy::Stack, Policy::Any) => Ok(wanted.with(narrower)),
            (_, own) => {
                let rest = format!("needs the policy `{}` for {}", self.policy_name(own), name());
                self.refuse_operand(position, rest + ": write that, or leave it out")
            }
        }
    }

    fn policy_name(&self, policy: Policy) -> String {
        match policy {
            Policy::Fixed(reg) => self.target.machine().reg_name(reg).to_string(),
            Policy::Tied(input) => format!("tied {input}"),
            Policy::Same(input) => format!("same {input}"),
            Policy::Arg(offset) => format!("arg[{offset}]"),
            Policy::Out(offset) => format!("out[{offset}]"),
            Policy::Any => "any".into(),
            _ => "reg".into(),
        }
    }

    fn snapshot_entry(&self, inst: &Instruction, term: &Term) -> Decoded<Operand> {
        let is_first = inst.values().next().is_some_and(|first| first.value == term.value);
        let refuse = |rest| self.refuse_operand(term.position, rest);
        match (term.operand.role(), self.spec.guard) {
            (Role::Recovered, Guard::Undoable) if is_first => Ok(term.operand),
            (Role::Recovered, Guard::Undoable) => refuse("can recover only its input 0"),
            (Role::Recovered, _) => refuse("cannot be undone, so no entry is `recovered`"),
            (Role::EarlySnapshot, Guard::Undoable | Guard::AfterWriting) => {
                refuse("fails after it has written its output, so no entry is `early`")
            }
            (_, Guard::BeforeCall) => Ok(Operand::early_snapshot(term.value)),
            _ => Ok(term.operand),
        }
    }

    fn temp(&self, inst: &Instruction, operands: &mut Vec<Operand>) -> Decoded<()> {
        let mut temps = (0..operands.len()).filter(|&at| operands[at].role() == Role::Temp);
        let Some(place) = self.spec.temp else {
            return temps.next().map_or(Ok(()), |at| self.refuse_operand(at, "has no temp"));
        };
        if let Some(second) = temps.nth(1) {
            return self.refuse_operand(second, "has only one temp");
        }
        let ty = self.first_type(inst);
        let wanted = Operand::temp(ty).with(self.policy(place, ty, &mut Arguments::default())?);
        match inst.temp {
            None => operands.push(wanted),
            Some(at) if operands[at].temp_type() == Some(ty) => {
                operands[at] = self.merge(at, wanted)?;
            }
            Some(at) => {
                let ty = self.target.machine().type_name(ty);
                return self.refuse_operand(at, format!("needs a temp of type `{ty}`"));
            }
        }
        Ok(())
    }

    fn clobbers(&self, inst: &Instruction) -> Decoded<RegSet> {
        let own = match self.spec.clobbers {
            Clobbers::None => RegSet::EMPTY,
            Clobbers::One(gpr) => RegSet::of(self.register(gpr, self.first_type(inst))?),
            Clobbers::Volatile => self.target.volatile(),
        };
        let written = self.body.clobbers(self.inst);
        if written.is_empty() || written == own {
            return Ok(own);
        }
        let what = match (self.spec.clobbers, own.first()) {
            (Clobbers::Volatile, _) => "exactly the registers under `regs`".into(),
            (_, Some(reg)) => format!("`{}` alone", self.target.machine().reg_name(reg)),
            (_, None) => "nothing".into(),
        };
        Err(self.error(Place::Clobbers(self.inst), format!("clobbers {what}")))
    }

    fn check_marks(&self) -> Decoded<()> {
        if self.body.is_constant(self.inst) && self.op != Op::Const {
            return self.refuse("is not `constant`");
        }
        if !self.body.attributes(self.inst).is_empty() {
            return self.refuse("takes no attributes: only an opaque instruction does");
        }
        let rest = match (self.body.safepoint(self.inst), self.spec.safepoint) {
            (Safepoint::Roots | Safepoint::RootsAndLive, Safepoint::No) => "is not a safepoint",
            (Safepoint::RootsAndLive, Safepoint::Roots) => {
                "is a call, so it lists no `live` registers"
            }
            _ => return Ok(()),
        };
        Err(self.error(Place::Safepoint(self.inst), rest))
    }
}

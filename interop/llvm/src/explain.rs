//! The checker's errors in LLVM's terms.

use crate::import::{Area, Effect, Imported, Refusal, Script, Step, Subject};
use crate::listing::{Listing, inst_text, register_name};
use crate::record::{Inst, Register};
use crate::{Fault, Verdict};
use regproof_checker::{CheckError, ErrorKind, Remark, RemarkKind, Site};
use regproof_lir::{Function, Location, Machine, Names, Policy, Value};

/// A longer path is shown as its two ends.
const STEPS_AT_END: usize = 6;

/// The allocated instruction of `step` if there is one, and else that of the source.
fn inst_of<'s>(script: &Script<'s>, step: usize) -> Option<&'s Inst> {
    match script.steps[step] {
        Step::Block(_) => None,
        Step::Source(source) => Some(script.sources[source]),
        Step::Paired(_, inst) | Step::Machine(inst) => Some(inst),
    }
}

/// The block of `step`, and its line of the program's source if that is known.
fn position(script: &Script<'_>, step: usize) -> String {
    let block = script.round.before.blocks[script.block_of(step)].number;
    match inst_of(script, step).filter(|inst| inst.line != 0) {
        Some(inst) => format!("bb.{block}, {}:{}", script.round.files[inst.file], inst.line),
        None => format!("bb.{block}"),
    }
}

fn signature(script: &Script<'_>, rule: &str, step: usize) -> String {
    let opcode = inst_of(script, step).map_or("block", |inst| script.target.opcode(inst));
    format!("{}-{rule}-{opcode}", script.target.tables.arch)
}

/// `labels` are steps and what to say of them. The first is the main one, and `culprit` is what went wrong.
fn fault(
    script: &Script<'_>,
    rule: &'static str,
    message: String,
    culprit: usize,
    labels: Vec<(usize, String)>,
) -> Box<Fault> {
    let Listing { text, spans } = Listing::new(script);
    let quote = |step: usize| {
        inst_of(script, step)
            .map(|inst| format!("{}: {}", position(script, step), inst_text(script, inst, true)))
    };
    let mut quoted = vec![culprit, labels[0].0];
    quoted.dedup();
    Box::new(Fault {
        rule,
        message,
        signature: signature(script, rule, culprit),
        listing: text,
        notes: quoted.into_iter().filter_map(quote).collect(),
        labels: labels.into_iter().map(|(step, text)| (spans[step].clone(), text)).collect(),
    })
}

pub fn refused(script: &Script<'_>, Refusal { rule, cause, step }: Refusal) -> Verdict {
    match (rule, step.and_then(|step| Some((step, inst_of(script, step)?)))) {
        (Some(rule), _) => Verdict::Wrong(fault(
            script,
            rule,
            cause,
            step.unwrap_or(0),
            vec![(step.unwrap_or(0), String::new())],
        )),
        (None, Some((step, inst))) => Verdict::Unchecked(format!(
            "{}: `{}`: {cause}",
            position(script, step),
            inst_text(script, inst, true)
        )),
        (None, None) => Verdict::Unchecked(cause),
    }
}

pub fn rejected(script: &Script<'_>, lir: &Imported, error: &CheckError) -> Verdict {
    let (kind, step) = (error.kind(), |site| lir.origins.step(site));
    if error.is_malformed_function() || !kind.is_verdict() {
        let cause = format!("the checker reached no verdict: {}", kind.description());
        return refused(script, Refusal::unchecked(cause).at(step(error.site())));
    }
    let (machine, names) = (&lir.registers.machine, Vocabulary::new(script, lir, error));
    let mut remarks = names.remarks();
    let other = remarks.pop_if(|it| it.kind == RemarkKind::Other);
    let entered = Vec::from_iter(remarks.extract_if(.., |it| it.kind == RemarkKind::Enter));
    let mut labels = match error.read() {
        Some(_) => numbered(&names, remarks),
        None => remarks.into_iter().map(|it| (step(it.site), it.text)).collect(),
    };
    labels.extend(other.map(|it| (step(it.site), it.text)));
    let is_pad = |&it: &usize| matches!(script.steps[it], Step::Block(block) if script.round.before.blocks[block].is_landing_pad);
    let unwinder = error.found_at().map(step).filter(is_pad);
    labels.extend(unwinder.map(|it| (it, "the unwinder writes the register here".into())));
    // A move could be missing at many lines, so the notes quote what has computed the value.
    let is_missing = match (kind, error.available()) {
        (_, None) => false,
        (ErrorKind::DefinedElsewhere, _) => true,
        (_, at) => error.other().is_none() && at != error.location(),
    };
    let culprit = error.definition().filter(|_| is_missing).unwrap_or(error.site());
    let (rule, headline) = (kind.rule(), error.headline(machine, &names));
    let mut fault = fault(script, rule, headline, unwinder.unwrap_or(step(culprit)), labels);
    // Any instruction may come to overwrite a value that was not saved. What has computed the value, or
    // the landing pad that lost it, tells one such bug from another.
    if let Some(origin) = unwinder.or(error.available().and(error.definition()).map(step)) {
        fault.signature = signature(script, ErrorKind::DefinedElsewhere.rule(), origin);
    }
    fault.notes.extend(route(script, entered.iter().map(|it| step(it.site))));
    for further in error.further() {
        let names = Vocabulary::new(script, lir, further);
        let (line, cause) = (step(further.site()), names.remarks().swap_remove(0).text);
        let inst = inst_of(script, line).map(|it| format!(" `{}`:", inst_text(script, it, true)));
        let (headline, place) = (further.headline(machine, &names), position(script, line));
        fault.notes.push(format!("also, {headline}: {place}:{} {cause}", inst.unwrap_or_default()));
    }
    fault.notes.extend(error.may_have_more().then(|| "there may be more faults".into()));
    Verdict::Wrong(fault)
}

/// The labels of a path, from its cause to its read, with the read put first.
fn numbered(names: &Vocabulary<'_>, remarks: Vec<Remark>) -> Vec<(usize, String)> {
    let step = |remark: &Remark| names.lir.origins.step(remark.site);
    let ends = [remarks.first(), remarks.last()].map(|it| it.map(step));
    let mut path: Vec<Remark> = Vec::new();
    for remark in remarks {
        let is_pass = |it: &Remark| it.kind == RemarkKind::Pass;
        // One instruction of MIR may be several of LIR, and may copy between names that only LIR has.
        path.pop_if(|last| is_pass(last) && is_pass(&remark) && step(last) == step(&remark));
        let is_known = remark.value.is_some_and(|it| names.is_virtual(it));
        if !is_pass(&remark)
            || matches!(remark.site, Site::Move(..))
            || is_known && !ends.contains(&Some(step(&remark)))
        {
            path.push(remark);
        }
    }
    let is_shown =
        |&(at, _): &(usize, _)| at <= STEPS_AT_END || at + STEPS_AT_END + 1 >= path.len();
    let shown = path.iter().enumerate().filter(is_shown);
    let mut labels =
        Vec::from_iter(shown.map(|(at, it)| (step(it), format!("({}) {}", at + 1, it.text))));
    labels.rotate_right(1);
    labels
}

/// The blocks that start at these steps, which are between the fault and the read.
fn route(script: &Script<'_>, entered: impl Iterator<Item = usize>) -> Option<String> {
    let starts = entered.filter_map(|step| {
        if let Step::Block(block) = script.steps[step] { Some(block) } else { None }
    });
    let mut blocks =
        Vec::from_iter(starts.map(|it| format!("bb.{}", script.round.before.blocks[it].number)));
    if blocks.len() > 2 * STEPS_AT_END {
        blocks.splice(STEPS_AT_END..blocks.len() - STEPS_AT_END, ["...".into()]);
    }
    (!blocks.is_empty()).then(|| format!("from (1), the path enters {}", blocks.join(", ")))
}

/// LLVM's names for what one fault is about.
struct Vocabulary<'a> {
    script: &'a Script<'a>,
    lir: &'a Imported,
    error: &'a CheckError,
    /// That of the fault's value, by which a register has its name.
    size: u16,
}

impl<'a> Vocabulary<'a> {
    fn new(script: &'a Script<'a>, lir: &'a Imported, error: &'a CheckError) -> Self {
        let value = error.read().map(|read| read.value).or(error.value());
        let size = value.map(|it| lir.registers.machine.type_size(lir.body.value_type(it)));
        Self { script, lir, error, size: size.unwrap_or(u16::MAX) }
    }

    fn is_virtual(&self, value: Value) -> bool {
        matches!(
            self.lir.origins.subjects[value.index()],
            Subject::Register(Register::Virtual(_), _)
        )
    }

    /// The checker's remarks. The first also says so if the allocated code lacks its instruction.
    fn remarks(&self) -> Vec<Remark> {
        let (script, error) = (self.script, self.error);
        let mut remarks = error.remarks(&self.lir.registers.machine, self);
        if let Step::Source(source) = script.steps[self.lir.origins.step(error.site())]
            && let Effect::Opaque | Effect::Copy { always_runs: true, .. } = script.effects[source]
            && error.available().is_none()
        {
            remarks[0].text += ": the allocator deleted this instruction";
        }
        remarks
    }

    /// The virtual register that was last copied to `value` before the read, if it is the one that is read.
    fn copied_to(&self, value: Value) -> Option<Value> {
        let (read, body) = (self.error.read().filter(|read| read.value == value)?, &self.lir.body);
        let Site::Operand(reader, _) = read.site else { return None };
        let mut earlier = body.insts(body.block_of(reader)).iter().rev().filter(|&it| it < reader);
        let copy = earlier.find(|&it| {
            body.operands(it).any(|it| it.role().is_output() && it.value() == Some(value))
        })?;
        body.operands(copy).next().filter(|it| it.policy() == Policy::Same(0))?;
        body.operands(copy).nth(1)?.value().filter(|&it| self.is_virtual(it))
    }
}

impl Names for Vocabulary<'_> {
    fn value_name(&self, value: Value) -> String {
        // A physical register of the source, such as an argument, is better known by what was copied to it.
        let source = self.copied_to(value).filter(|_| !self.is_virtual(value));
        let is_wanted = self.error.read().is_none_or(|read| read.value == value)
            || self.error.value() == Some(value)
            || self.error.path().iter().any(|step| step.value == value);
        let (value, the) = (source.unwrap_or(value), if is_wanted { "the" } else { "another" });
        let target = self.script.target;
        let size = self.lir.registers.machine.type_size(self.lir.body.value_type(value));
        match self.lir.origins.subjects[value.index()] {
            Subject::Register(Register::Physical(register), _) => match target.pieces(register) {
                [piece] => {
                    format!("{the} value of ${}", target.name_of(piece.root, piece.offset, size))
                }
                _ => format!("{the} value of ${}", target.name(register)),
            },
            Subject::Register(register, sub) => register_name(target, register, sub),
            Subject::Slot(slot) => format!("the value of %stack.{slot}"),
            Subject::Constant => "the constant".into(),
            Subject::Zero => "zero".into(),
            Subject::Undefined => "an undefined value".into(),
        }
    }

    fn location_name(&self, _: &Machine, location: Location) -> String {
        match location {
            Location::Reg(reg) => match self.lir.registers.root_of(reg) {
                Some((root, offset)) => {
                    format!("${}", self.script.target.name_of(root, offset, self.size))
                }
                None => format!("${}", self.lir.registers.machine.reg_name(reg)),
            },
            Location::Slot(offset) => match self.lir.areas.range(..=offset).next_back() {
                Some((&start, Area::Slot(slot))) if start == offset => format!("%stack.{slot}"),
                Some((&start, Area::Slot(slot))) => format!("%stack.{slot} + {}", offset - start),
                Some((_, Area::Virtual(register))) => format!("%{register}"),
                _ => "a memory operand".into(),
            },
            Location::None => "no register".into(),
            _ => "a rematerialized value".into(),
        }
    }
}

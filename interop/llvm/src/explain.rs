//! The checker's errors in LLVM's terms.

use crate::import::{Area, Effect, Imported, Refusal, Script, Step, Subject};
use crate::listing::{Listing, inst_text, register_name};
use crate::record::{Inst, Register};
use crate::{Fault, Verdict};
use regproof_checker::{CheckError, ErrorKind, Site};
use regproof_lir::{Function, Location, Value};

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

/// `labels` are steps and what to say of them. The first is the main one, and `culprit` is what went wrong.
fn fault(
    script: &Script<'_>,
    rule: &'static str,
    message: String,
    culprit: usize,
    labels: Vec<(usize, String)>,
) -> Box<Fault> {
    let Listing { text, spans } = Listing::new(script);
    let opcode = inst_of(script, culprit).map_or("block", |inst| script.target.opcode(inst));
    let quote = |step: usize| {
        inst_of(script, step)
            .map(|inst| format!("{}: {}", position(script, step), inst_text(script, inst, true)))
    };
    let mut quoted = vec![culprit, labels[0].0];
    quoted.dedup();
    Box::new(Fault {
        rule,
        message,
        signature: format!("{}-{rule}-{opcode}", script.target.tables.arch),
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
    let (kind, site, names) = (error.kind(), lir.origins.step(error.site()), Names { script, lir });
    if error.is_malformed_function() || kind.rule() == "none" {
        let cause = format!("the checker reached no verdict: {}", kind.description());
        return refused(script, Refusal::unchecked(cause).at(site));
    }
    let Some(read) = error.read() else {
        let subject = names.operand(error.site()).unwrap_or_default();
        let other = error.other().map(|it| {
            (
                lir.origins.step(it),
                format!("it conflicts with {}", names.operand(it).unwrap_or("this".into())),
            )
        });
        let labels = [(site, subject)].into_iter().chain(other).collect();
        return Verdict::Wrong(fault(script, kind.rule(), kind.description().into(), site, labels));
    };
    let (kind, site) = deleted_definition(script, lir, error)
        .map_or((kind, site), |it| (ErrorKind::DefinedElsewhere, it));
    // A physical register of the source, such as an argument, is better known by what was copied to it.
    let is_virtual = |it: &Value| {
        matches!(lir.origins.subjects[it.index()], Subject::Register(Register::Virtual(_), _))
    };
    let earlier = error.path().iter().rev().map(|it| it.value).chain(error.value());
    let known_as = [read.value].into_iter().chain(earlier).find(is_virtual).unwrap_or(read.value);
    let (value, at) = (names.of(known_as, read.location).0, names.of(read.value, read.location).1);
    let (wanted, there) =
        names.of(error.value().unwrap_or(read.value), error.location().unwrap_or(read.location));
    let cause = match (script.steps[site], kind) {
        (Step::Source(_), ErrorKind::DefinedElsewhere) => {
            format!("{wanted} is needed in {there}, but the allocator deleted this definition")
        }
        (Step::Block(block), ErrorKind::Overwritten)
            if script.round.before.blocks[block].is_landing_pad =>
        {
            format!("{wanted} is needed in {there}, but the unwinder writes that")
        }
        _ => format!("{wanted} is needed in {there}, but {}", kind.description()),
    };
    let reader = lir.origins.step(read.site);
    let needs_zero =
        error.value().is_some_and(|it| matches!(lir.origins.subjects[it.index()], Subject::Zero));
    let is_extension = |line: usize| {
        let Step::Source(source) = script.steps[line] else { return false };
        needs_zero && matches!(script.effects[source], Effect::Copy { always_runs: true, .. })
    };
    let mut path: Vec<(usize, String)> = Vec::new();
    for step in error.path().iter().filter(|it| !matches!(it.site, Site::Block(_) | Site::Edge(..)))
    {
        let (line, (value, at)) =
            (lir.origins.step(step.site), names.of(step.value, step.location));
        // One instruction of MIR may be several of LIR.
        path.pop_if(|last| last.0 == line);
        match step.site {
            Site::Move(..) => path.push((line, format!("this passes it on to {at}"))),
            _ if is_extension(line) => {
                path.push((line, format!("this zero-extends {value}, but only before allocation")))
            }
            _ if line == site || line == reader || !is_virtual(&step.value) => {}
            _ => path.push((line, format!("{at} is now taken to hold {value}"))),
        }
    }
    let culprit = path.iter().map(|it| it.0).find(|&line| is_extension(line)).unwrap_or(site);
    let (length, mut labels) = (path.len(), vec![(site, format!("(1) {cause}"))]);
    let shown = path
        .into_iter()
        .enumerate()
        .filter(|(at, _)| *at < STEPS_AT_END || at + STEPS_AT_END >= length);
    labels.extend(shown.map(|(at, (line, text))| (line, format!("({}) {text}", at + 2))));
    labels.insert(0, (reader, format!("({}) {value} is read from {at}", length + 2)));
    let mut fault = fault(
        script,
        kind.rule(),
        format!("{value} is not in {at} when it is read"),
        culprit,
        labels,
    );
    fault.notes.extend(route(script, lir, error));
    Verdict::Wrong(fault)
}

/// The checker blames the last write, but that may be spill code in the place of a definition that is gone.
fn deleted_definition(script: &Script<'_>, lir: &Imported, error: &CheckError) -> Option<usize> {
    let Subject::Register(register, _) = lir.origins.subjects[error.value()?.index()] else {
        return None;
    };
    let earlier = script.steps[..=lir.origins.step(error.site())].iter().enumerate().rev();
    let mut gap = earlier.take_while(|it| matches!(it.1, Step::Machine(_) | Step::Source(_)));
    let (step, source) = gap.find_map(|(step, it)| match *it {
        Step::Source(source)
            if script.sources[source].defs().any(|def| def.register == register) =>
        {
            Some((step, source))
        }
        _ => None,
    })?;
    let may_go = script.sources[source].is(Inst::REMATERIALIZABLE);
    (matches!(script.effects[source], Effect::Opaque) && !may_go).then_some(step)
}

/// The blocks between the fault and the read.
fn route(script: &Script<'_>, lir: &Imported, error: &CheckError) -> Option<String> {
    let entered = error
        .path()
        .iter()
        .filter(|it| matches!(it.site, Site::Block(_)))
        .map(|it| lir.origins.step(it.site));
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

struct Names<'a> {
    script: &'a Script<'a>,
    lir: &'a Imported,
}

impl Names<'_> {
    fn operand(&self, site: Site) -> Option<String> {
        let Site::Operand(inst, at) = site else { return None };
        let location = *self.lir.allocation.locations(inst).get(at as usize)?;
        Some(match self.lir.body.operands(inst).nth(at as usize)?.value() {
            Some(value) => <[String; 2]>::from(self.of(value, location)).join(" in "),
            None => format!("the clobber of {}", self.location(location, u16::MAX)),
        })
    }

    fn of(&self, value: Value, location: Location) -> (String, String) {
        let (target, size) = (
            self.script.target,
            self.lir.registers.machine.type_size(self.lir.body.value_type(value)),
        );
        let name = match self.lir.origins.subjects[value.index()] {
            Subject::Register(Register::Physical(register), _) => match target.pieces(register) {
                [piece] => {
                    format!("the value of ${}", target.name_of(piece.root, piece.offset, size))
                }
                _ => format!("the value of ${}", target.name(register)),
            },
            Subject::Register(register, sub) => register_name(target, register, sub),
            Subject::Slot(slot) => format!("the value of %stack.{slot}"),
            Subject::Constant => "the constant".into(),
            Subject::Zero => "zero".into(),
            Subject::Undefined => "an undefined value".into(),
        };
        (name, self.location(location, size))
    }

    fn location(&self, location: Location, size: u16) -> String {
        match location {
            Location::Reg(reg) => match self.lir.registers.root_of(reg) {
                Some((root, offset)) => {
                    format!("${}", self.script.target.name_of(root, offset, size))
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

//! Translating a round into a LIR function and its allocation. The checker does all the reasoning.
//!
//! | in MIR | in LIR |
//! |---|---|
//! | A copy or a constant before allocation | A renaming, which the machine does not run |
//! | A copy, spill, reload or constant after allocation | A move |
//! | Any other instruction | An instruction, with the values from before and the locations from after |
//! | Such an instruction that was deleted | A `pure` one that is dropped |
//! | Such an instruction that was added | A remake |
//! | A block that was added on an edge | A block of moves |

mod blocks;
mod edges;
mod effect;
mod instruction;
mod moves;
mod originals;
mod output;
mod pairing;
mod places;
mod registers;
mod remakes;
mod script;
mod values;

use crate::record::Inst;
use crate::target::Meaning;
pub use edges::absorb_added_blocks;
#[cfg(test)]
pub use effect::{Address, Recipe, Term};
pub use effect::{Effect, Side};
use originals::Originals;
pub use output::{Origins, Subject};
use pairing::At;
pub use places::Area;
use places::Places;
pub use registers::Registers;
use regproof_lir::{Allocation, Body};
use remakes::Remade;
pub use script::{Script, Step};
use std::collections::{BTreeMap, HashMap};
use values::Values;

/// Why a round has no translation.
pub struct Refusal {
    /// The rule that the allocation breaks. Without one, it may be right.
    pub rule: Option<&'static str>,
    pub cause: String,
    pub step: Option<usize>,
}

impl Refusal {
    pub fn wrong(rule: &'static str, cause: impl Into<String>) -> Self {
        Self { rule: Some(rule), cause: cause.into(), step: None }
    }

    pub fn unchecked(cause: impl Into<String>) -> Self {
        Self { rule: None, cause: cause.into(), step: None }
    }

    pub fn at(self, step: usize) -> Self {
        Self { step: Some(step), ..self }
    }
}

type Result<T> = std::result::Result<T, Refusal>;

pub struct Imported {
    pub registers: Registers,
    pub body: Body,
    pub allocation: Allocation,
    pub origins: Origins,
    /// What each part of the frame is, by its offset.
    pub areas: BTreeMap<u32, Area>,
}

/// What a step needs besides its instructions.
enum Action {
    Plain,
    Paired(Vec<Option<At>>),
    Move(Effect),
    /// It runs this source again.
    Remake(usize),
}

struct Importer<'r> {
    script: &'r Script<'r>,
    registers: &'r Registers,
    values: Values<'r>,
    places: Places<'r>,
    remade: HashMap<usize, Remade>,
}

pub fn import<'s>(script: &'s Script<'s>, name: &str) -> Result<Imported> {
    let Script { target, round, .. } = script;
    let [before, after] = [&round.before, &round.after]
        .map(|it| it.blocks.iter().map(|it| (it.number, &it.successors)));
    if !before.eq(after) || round.before.blocks.is_empty() {
        return Err(Refusal::unchecked("the allocator changed the control flow, or there is none"));
    }
    let (originals, mut remade) = (Originals::new(script), HashMap::new());
    let plan =
        |step| plan(script, &originals, step, &mut remade).map_err(|refusal| refusal.at(step));
    let actions: Vec<Action> = (0..script.steps.len()).map(plan).collect::<Result<_>>()?;
    let registers = Registers::new(target, round)?;
    let (values, places) =
        (Values::new(script, &registers, name), Places::new(target, round, &registers));
    let mut importer = Importer { script, registers: &registers, values, places, remade };
    importer.function(&actions).map_err(|refusal| refusal.at(importer.values.out.step))?;
    let Importer { values, places: Places { areas, frame_size, .. }, .. } = importer;
    let (body, allocation, origins) = values.out.finish(frame_size)?;
    Ok(Imported { registers, body, allocation, origins, areas })
}

/// A source may be made again in a block that comes before its own, so all steps are planned first.
fn plan<'s>(
    script: &'s Script<'s>,
    originals: &'s Originals<'s>,
    step: usize,
    remade: &mut HashMap<usize, Remade>,
) -> Result<Action> {
    let Script { target, round, sources, effects, .. } = script;
    match script.steps[step] {
        Step::Source(source) | Step::Paired(source, _) if sources[source].is(Inst::BUNDLED) => {
            Err(Refusal::unchecked("it is in a bundle before allocation"))
        }
        Step::Block(_) | Step::Source(_) => Ok(Action::Plain),
        Step::Machine(inst) if target.meaning(inst) == Meaning::Kill => Ok(Action::Plain),
        Step::Paired(source, after) => {
            let places = pairing::pair(script, originals, step, sources[source], after)?;
            for place in places.iter().flatten() {
                if let &At::Load(load, _) = place
                    && matches!(effects[load], Effect::Opaque)
                {
                    remade.entry(load).or_default().in_memory = true;
                }
            }
            Ok(Action::Paired(places))
        }
        Step::Machine(inst) => {
            let effect = Side::after(target, round).effect(inst);
            let may_repeat = matches!(effect, Effect::Opaque | Effect::Constant { .. });
            if let Some(original) = may_repeat.then(|| originals.of_remake(step, inst)).flatten() {
                remade.entry(original).or_default().in_memory |= !round.after.classes.is_empty();
                return Ok(Action::Remake(original));
            }
            match (effect, inst.original) {
                (Effect::Opaque, Some(source))
                    if !inst.is(Inst::REPLACEMENT) && matches!(effects[source], Effect::Opaque) =>
                {
                    Err(Refusal::wrong("unchanged", "the allocator moved this instruction"))
                }
                (Effect::Opaque, _)
                    if inst.operands.iter().all(|it| round.after.spill_slot(it).is_none())
                        && inst.is(Inst::REMOVABLE) =>
                {
                    Err(Refusal::wrong(
                        "remake",
                        "the allocator added this, but no instruction before allocation computes the same for that register",
                    ))
                }
                (Effect::Opaque, _) => Err(Refusal::unchecked(
                    "regproof does not know this instruction, which the allocator added",
                )),
                (effect, _) => Ok(Action::Move(effect)),
            }
        }
    }
}

impl Importer<'_> {
    fn act(&mut self, action: &Action) -> Result<()> {
        let script = self.script;
        match (script.steps[self.values.out.step], action) {
            (Step::Source(source), _) => match &script.effects[source] {
                Effect::Opaque => self.instruction(source, None),
                effect => self.rename(script.sources[source], effect),
            },
            (Step::Paired(source, after), Action::Paired(places)) => {
                self.instruction(source, Some((after, places)))
            }
            (Step::Machine(inst), Action::Move(effect)) => self.perform(inst, effect),
            (Step::Machine(inst), &Action::Remake(original)) => {
                let to = self.places.of(inst.result().expect("a remake is found by its result"))?;
                self.remake(
                    original,
                    inst.explicit_inputs(),
                    &Vec::from_iter(to.iter().map(|it| it.location)),
                )
            }
            _ => Ok(()),
        }
    }
}

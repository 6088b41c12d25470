//! The reader and the printer: on generated files, on damaged ones, and on raw bytes.

use crate::program::Program;
use crate::state::{Tested, Tester, called_correct, require};
use regproof_fuzz::catch;
use regproof_fuzz::dice::Dice;
use regproof_fuzz::{Case, Fault, Mutant, generate};
use regproof_lir::text::{self, Unit};
use regproof_lir::{Machine, Place, check_unchanged, isa, validate};

/// How many damaged copies of each file are read.
const COPIES: usize = 6;
const WORDS: [&str; 24] = [
    "\n",
    "\r\n",
    "\"",
    ";",
    "(",
    ")",
    ",",
    "{",
    "}",
    "->",
    "@",
    "#",
    "[",
    "..",
    "-",
    "0x",
    "é",
    "\0",
    "65536",
    "4294967295",
    "4294967296",
    "1e999",
    "v4294967295",
    "b4294967295",
];

impl Tester {
    pub(super) fn reads(&mut self, dice: &mut Dice<'_>, bytes: &[u8]) -> Tested {
        self.takes_any_text(&String::from_utf8_lossy(bytes))?;
        // The fuzzer's bytes go to the damage, where they matter more.
        let source = self.printed(&mut Dice::from_seed(dice.seed()))?;
        let (lines, words): (Vec<&str>, _) =
            (source.split_inclusive('\n').collect(), words_and_marks(&source));
        (0..COPIES).try_for_each(|_| {
            let pieces = if dice.one_in(4) { &lines } else { &words };
            self.takes_any_text(&damaged(dice, pieces.clone()))
        })
    }

    /// A generated file, which must read back as it was.
    fn printed(&mut self, dice: &mut Dice<'_>) -> Result<String, Fault> {
        if dice.one_in(8) {
            let program = crate::programs::program(dice);
            let units =
                text::parse(&program.to_string()).map_or(Vec::new(), |module| module.functions);
            let same = |(body, unit): (_, &Unit)| {
                check_unchanged((&program.machine, body), (&unit.machine, &unit.body)).is_ok()
            };
            let holds = units.len() == program.functions.len()
                && program.functions.iter().zip(&units).all(same);
            require(holds, "a program reads back changed")
                .map_err(|fault| fault.with_answer(program.to_string()))?;
            return Ok(program.to_string());
        }
        let case = generate::case(dice, self.features);
        let allocation = self.correct(&case, dice)?;
        let varied =
            Mutant::harmless(&case, &allocation, dice.seed()).map(|m| (m.case, m.allocation));
        let (Case { machine, body, .. }, allocation) = varied.unwrap_or((case, allocation));
        let source = text::print(&machine, &body, Some(&allocation).filter(|_| !dice.one_in(3)));
        let mut reads_back = || {
            let units = text::parse(&source).map_err(Fault::refusal)?.functions;
            let Unit { machine: new_machine, body: new, allocation, .. } = &units[0];
            require(
                check_unchanged((&machine, &body), (new_machine, new)).is_ok(),
                "a function reads back changed",
            )?;
            allocation
                .iter()
                .try_for_each(|allocation| self.judge.check(new_machine, new, allocation))
        };
        reads_back().map_err(|fault| fault.with_answer(called_correct(&source)))?;
        Ok(source)
    }

    fn takes_any_text(&mut self, source: &str) -> Tested {
        catch(|| self.takes_text(source, false)).map_err(|fault| fault.with_answer(source.into()))
    }

    /// Only a thorough test executes.
    pub(super) fn takes_text(&mut self, source: &str, is_thorough: bool) -> Tested {
        let units = match text::parse(source) {
            Ok(module) => module.functions,
            Err(error) => {
                self.count("texts refused");
                let is_clear = source.get(error.span()).is_some() && !error.message().is_empty();
                return require(is_clear, "an error has no place or no message");
            }
        };
        self.count("texts read");
        for unit in &units {
            round_trip(unit)?;
            let place = self.takes_unit(unit, is_thorough)?;
            let span = unit.locate(source, &[place]).remove(0);
            require(
                span.is_none_or(|span| source.get(span).is_some()),
                "a place is outside the text",
            )?;
        }
        match units.first().filter(|unit| is_thorough && isa::is_executable(&unit.body)) {
            Some(main) => self.runs_if_linked(&main.machine, &units),
            None => Ok(()),
        }
    }

    /// Returns a place in the function: that of its error, if it has one.
    fn takes_unit(&mut self, unit: &Unit, is_thorough: bool) -> Result<Place, Fault> {
        let Unit { machine, body, allocation, .. } = unit;
        let objection = allocation
            .as_ref()
            .and_then(|allocation| self.checker.check(machine, body, allocation).err());
        require(
            objection.is_none() || !body.name().starts_with("ok_"),
            "a correct allocation is rejected",
        )?;
        if let Err(error) = validate(machine, body) {
            return Ok(error.place());
        }
        let case = Case::new(Machine::clone(machine), body.clone());
        self.correct(&case, &mut Dice::from_seed(unit.span.len() as u64))?;
        if is_thorough {
            (0..8)
                .try_for_each(|seed| self.allocates(&case, seed).and(self.executes(&case, seed)))?;
            self.optimizes_opaque(&case, 0)?;
            allocation
                .iter()
                .try_for_each(|it| self.agrees_if_accepted(machine, body, it).map(drop))?;
        }
        Ok(objection.map_or(Place::Function, |error| error.site().into()))
    }

    fn runs_if_linked(&mut self, machine: &Machine, units: &[Unit]) -> Tested {
        let program =
            Program::new(machine.clone(), units.iter().map(|unit| unit.body.clone()).collect());
        if !program.is_linked() {
            return Ok(());
        }
        self.runs(&program)?;
        (0..8).try_for_each(|seed| self.optimizes(&program, seed))
    }
}

/// What was read prints as text that reads, and prints the same again.
fn round_trip(unit: &Unit) -> Tested {
    let print = |unit: &Unit| text::print(&unit.machine, &unit.body, unit.allocation.as_ref());
    let first = print(unit);
    let again = text::parse(&first).map_err(Fault::refusal)?.functions.remove(0);
    require(print(&again) == first, "printing is not stable")?;
    let unchanged = check_unchanged((&unit.machine, &unit.body), (&again.machine, &again.body));
    require(unchanged.is_ok(), "a function reads back changed")
}

/// Cuts `source` into its words, and each other character by itself.
fn words_and_marks(source: &str) -> Vec<&str> {
    let (mut pieces, mut start) = (Vec::new(), 0);
    for (at, mark) in source.match_indices(|c: char| !c.is_alphanumeric() && c != '_') {
        pieces.extend((start < at).then(|| &source[start..at]));
        pieces.push(mark);
        start = at + mark.len();
    }
    pieces.extend((start < source.len()).then(|| &source[start..]));
    pieces
}

fn damaged(dice: &mut Dice<'_>, mut pieces: Vec<&str>) -> String {
    for _ in 0..1 + dice.few(2) {
        let (at, other) = (dice.below(pieces.len()), dice.below(pieces.len()));
        let initial = pieces[at].chars().next();
        match dice.below(8) {
            0 => pieces[at] = "",
            1 => pieces.swap(at, other),
            2 => pieces.insert(at, pieces[other]),
            3 => pieces.insert(at, dice.of(&WORDS)),
            4 => pieces[at] = dice.of(&WORDS),
            5 if dice.one_in(4) => pieces.truncate(at + 1),
            // A piece that starts alike, such as another value's name, often still reads.
            _ => {
                pieces[at] = pieces[other..]
                    .iter()
                    .find(|piece| piece.chars().next() == initial)
                    .unwrap_or(&pieces[other])
            }
        }
    }
    pieces.concat()
}

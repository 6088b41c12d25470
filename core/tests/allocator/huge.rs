//! Functions whose intervals, stack maps or debug ranges would be quadratic if written out.

use crate::intervals::agrees_with_the_model;
use crate::{function, run_all, run_as};
use regproof_core::intervals::Intervals;
use regproof_core::{Algorithm, Error, Options, allocate};
use regproof_lir::text::{self, Unit};
use regproof_lir::{Function, Inst, Value};
use regproof_samples::{Dice, Shape};

/// The square of this is just above the limit on roots and on label ranges.
const OVER_THE_LIMIT: usize = 4097;

/// A loop whose long body keeps hundreds of values live past side paths that need few of them.
struct Comb {
    dice: Dice,
    text: String,
    /// The values that the main path has defined so far, and whether each is a pointer.
    values: Vec<(usize, bool)>,
    /// Values and blocks take their numbers from this one count.
    next: usize,
    /// The inputs of the header's phi.
    inputs: Vec<String>,
}

impl Comb {
    /// Blocks 2 and 3 are exits that many side paths share. They read these first values.
    const EARLY: usize = 20;

    fn text(seed: u64) -> String {
        let (text, values, inputs) = Default::default();
        let mut comb = Self { dice: Dice::new(seed), text, values, next: 4, inputs };
        comb.line("b0:\nv0:int = \"entry\"".into());
        comb.values.push((0, false));
        (0..Self::EARLY).for_each(|_| comb.define());
        comb.line("\"jump\" -> b1\nb1:\nv1:int = phi b0 v0INPUTS".into());
        comb.values.push((1, false));
        for _ in 0..400 {
            comb.define();
            comb.step();
        }
        for (value, _) in comb.values.clone() {
            if comb.dice.below(8) > 0 {
                comb.line(format!("\"op\" v{value}"));
            }
        }
        for exit in [2, 3] {
            comb.line(format!("\"exit\"\nb{exit}:\n\"call\" clobbers(volatile) safepoint"));
            for at in (exit..Self::EARLY).step_by(2) {
                comb.line(format!("\"op\" v{}", comb.values[at].0));
            }
        }
        let labels = comb.values.iter().step_by(9).map(|(it, _)| format!("label x{it} = v{it}\n"));
        String::from_iter(labels) + &comb.text.replace("INPUTS", &comb.inputs.concat()) + "\"exit\""
    }

    fn line(&mut self, line: String) {
        self.text += &(line + "\n");
    }

    fn fresh(&mut self) -> usize {
        self.next += 1;
        self.next - 1
    }

    fn any(&mut self) -> (usize, bool) {
        self.values[self.dice.below(self.values.len())]
    }

    fn int(&mut self) -> usize {
        Some(self.any()).filter(|(_, is_pointer)| !is_pointer).map_or(0, |(value, _)| value)
    }

    fn define(&mut self) {
        let (value, input, kind) = (self.fresh(), self.int(), self.dice.below(8));
        self.line(match kind {
            0 => format!("v{value}:object(r0) = \"new\" clobbers(volatile) safepoint"),
            1 => format!("v{value}:int(tied 0) = \"op\" v{input}"),
            2 => format!("v{value}:int(early) = \"op\" v{input}(late)"),
            _ => format!("v{value}:int = \"op\""),
        });
        self.values.push((value, kind == 0));
    }

    /// Branches to a side path, which leaves, starts the next trip or comes back with a phi.
    fn step(&mut self) {
        let [main, side, more, join, own, phi] = [(); 6].map(|()| self.fresh());
        let (tested, (read, _), passed) = (self.int(), self.any(), self.int());
        self.line(format!("\"branch\" v{tested} -> b{main}, b{side}\nb{side}:"));
        self.line(format!("v{own}:int = \"op\"\n\"branch\" -> b{more}, b{join}\nb{more}:"));
        let safepoint = ["", "safepoint"][self.dice.below(2)];
        self.line(format!("\"call\" v{read}(r1) clobbers(all) {safepoint}\n\"jump\" -> b{join}"));
        self.line(format!("b{join}:\n\"op\" v{own}"));
        match self.dice.below(8) {
            0 => {
                let after = self.fresh();
                self.line(format!("\"jump\" -> b{after}\nb{main}:\n\"jump\" -> b{after}"));
                self.line(format!("b{after}:\nv{phi}:int = phi b{join} v{own}, b{main} v{passed}"));
                self.values.push((phi, false));
                return;
            }
            exit @ (2 | 3) => self.line(format!("\"jump\" -> b{exit}")),
            4 => self.line("\"exit\"".into()),
            _ => {
                self.inputs.push(format!(", b{join} v{passed}"));
                self.line("\"jump\" -> b1".into());
            }
        }
        self.line(format!("b{main}:"));
    }
}

#[test]
fn intervals_stay_exact_with_more_holes_than_a_function_may_list() {
    for seed in 0..2 {
        let Unit { machine, body, .. } = function(&Comb::text(seed));
        let intervals = Intervals::new(&machine, &body).unwrap().clone();
        let values = (0..body.num_values() as u32).map(Value::new);
        let holes: usize = values.map(|value| intervals.holes(value).count()).sum();
        // An instruction or an operand pays for two holes. A third allows for the phis, and for
        // the holes that each value may list in any case.
        let insts = (0..body.num_insts() as u32).map(Inst::new);
        let size: usize = insts.map(|inst| 1 + body.operands(inst).count()).sum();
        assert!(holes > 3 * size, "only {holes} holes for a size of {size}");
        assert!(agrees_with_the_model(&body, &intervals), "seed {seed}");
    }
}

#[test]
fn roots_and_labels_follow_the_holes_that_ranges_bridge() {
    for (seed, &algorithm) in (0..8).zip(Algorithm::ALL.iter().cycle()) {
        let lines = Comb::text(seed);
        let Unit { machine, body, .. } = function(&lines);
        let intervals = Intervals::new(&machine, &body).unwrap();
        // The checker finds a root that is missing or dead, and a label that is in the wrong place.
        let outcome = run_as(algorithm, Options::new().prune(seed >= 4), &lines);
        let ranges = outcome.result.allocation.label_ranges();
        for (label, value) in (0..).zip(body.labels()) {
            let own = ranges.iter().filter(|range| range.label == label);
            let mut covered = Vec::from_iter(own.flat_map(|range| range.insts.iter()));
            // A label may lack a range at its definition and at a jump.
            let inner = intervals.ranges(value).flat_map(|it| it.start / 2 + 1..it.end / 2);
            let mut live = inner.map(|at| intervals.inst_at(2 * at).unwrap());
            covered.sort_unstable();
            let is_served =
                |inst| body.operands(inst).count() == 0 || covered.binary_search(&inst).is_ok();
            assert!(live.all(is_served), "label {label}, seed {seed}");
        }
    }
}

#[test]
fn every_shape_is_allocated_and_checked() {
    for shape in Shape::ALL {
        let Unit { machine, body, .. } = &text::parse(&shape.text(300)).unwrap().functions[0];
        for &algorithm in Algorithm::ALL {
            let result = allocate(machine, body, &Options::new().algorithm(algorithm));
            assert!(result.is_ok(), "{shape:?}, {algorithm:?}: {:?}", result.err());
        }
    }
}

#[test]
fn stack_maps_that_only_grow_share_their_entries() {
    let Unit { machine, body, .. } = &text::parse(&Shape::Roots.text(200)).unwrap().functions[0];
    let allocation = allocate(machine, body, &Options::new()).unwrap().allocation;
    let [early, late] = [100, 199].map(|inst| allocation.roots(Inst::new(inst)));
    assert!(late.len() >= 199 && early.len() + 99 == late.len());
    assert_eq!(early.as_ptr(), late.as_ptr());
}

/// `count` lines, numbered from 0.
fn repeat(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|at| line(at) + "\n").collect()
}

#[test]
fn a_tied_output_may_live_in_a_hole_that_its_input_bridges() {
    const EXITS: usize = 100;
    let values = repeat(EXITS, |at| format!("v{}:int = \"op\"", 1 + at));
    let exits = repeat(EXITS, |at| {
        let [main, side, more, exit] = [1, 2, 3, 4].map(|offset| 4 * at + offset);
        let tied = 1 + EXITS + at;
        format!(
            "\"branch\" -> b{main}, b{side}
            b{side}:\nv{tied}:float(tied 0) = \"op\" v0\n\"branch\" -> b{more}, b{exit}
            b{more}:\n\"op\" v{tied}\n\"branch\" -> b{exit}, b{exit}
            b{exit}:\n\"exit\"\nb{main}:"
        )
    });
    let uses = repeat(1 + EXITS, |at| format!("\"op\" v{at}"));
    let lines = format!("b0:\nv0:float = \"op\"\n{values}{exits}{uses}\"exit\"");
    // The float class has two registers, so only `simple`, which loads in each block, spills one.
    for outcome in run_all(&lines).filter(|outcome| !outcome.text.starts_with("; simple")) {
        assert!(!outcome.text.contains("] -> f"), "{}", outcome.text);
    }
}

fn errors(lines: &str) -> Vec<Option<Error>> {
    let Unit { machine, body, .. } = function(lines);
    let options = |&algorithm| Options::new().algorithm(algorithm).check(false);
    Algorithm::ALL.iter().map(|it| allocate(&machine, &body, &options(it)).err()).collect()
}

#[test]
fn too_many_roots_are_refused() {
    let polls = |count| {
        let pointers = repeat(count, |at| format!("v{at}:object(stack) = \"op\""));
        let safepoints = repeat(count, |_| "\"call\" clobbers(all) safepoint".into());
        let uses = repeat(count, |at| format!("\"op\" v{at}"));
        errors(&format!("b0:\n{pointers}{safepoints}{uses}\"exit\""))
    };
    assert!(polls(OVER_THE_LIMIT - 1).iter().all(Option::is_none));
    assert!(polls(OVER_THE_LIMIT).iter().all(|it| matches!(it, Some(Error::TooManyRoots))));
}

#[test]
fn too_many_label_ranges_are_refused() {
    let labels = repeat(OVER_THE_LIMIT, |at| format!("label x{at} = v0"));
    let blocks = repeat(OVER_THE_LIMIT, |at| format!("\"op\"\n\"jump\" -> b{0}\nb{0}:", at + 1));
    let all = errors(&format!("{labels}b0:\nv0:int = \"op\"\n{blocks}\"exit\" v0"));
    assert!(all.iter().all(|it| matches!(it, Some(Error::TooManyLabelRanges))), "{all:?}");
}

//! Cases that are made of the instructions of a real compiler.
//!
//! A [`Shapes`] keeps each distinct [shape](shape::Shape) of instruction in some functions. The
//! [generator](generate) builds new control flow and pressure from those alone, and the reducer has
//! each smaller case [conform] to them.

mod conform;
mod fill;
mod generate;
mod shape;

use crate::dice::Dice;
use crate::draft::Draft;
use crate::{Case, Feature, Features, detect};
use regproof_lir::{Body, InvalidFunction, Machine, Type, validate};
use shape::{Key, Shape, Survey};
use std::collections::{BTreeSet, HashMap};

/// What a compiler's functions are made of: the shapes of their instructions, and the kinds of
/// control flow between those. A campaign that is [`like`](crate::Campaign::like) them meets nothing else.
///
/// ```
/// use regproof_fuzz::Shapes;
/// let dump = r#"function add for x64 {
///     b0:
///       v0:int(rdi), v1:int(rsi) = "entry"
///       v2:int(tied 0) = "add" v0, v1
///       "return" v2(rax)
///     }"#;
/// let mut shapes = Shapes::new();
/// for unit in regproof_lir::text::parse(dump)?.functions {
///     shapes.learn(&unit.machine, &unit.body)?;
/// }
/// assert_eq!(shapes.len(), 3);
/// assert!(shapes.case(7, shapes.features()).is_some_and(|case| shapes.admits(&case)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Shapes {
    repertoires: Vec<Repertoire>,
    /// The position of each machine's repertoire, by the machine's fingerprint.
    positions: HashMap<String, usize>,
    /// The repertoire of the latest function, which is usually that of the next.
    latest: usize,
}

/// What has been seen on one machine.
#[derive(Clone, Debug)]
pub(crate) struct Repertoire {
    machine: Machine,
    shapes: Vec<Shape>,
    positions: HashMap<Key, usize>,
    phi_types: BTreeSet<Type>,
    features: Features,
}

impl Shapes {
    /// None yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds what `body` has, if it is valid. The shapes of each machine are kept apart.
    pub fn learn(&mut self, machine: &Machine, body: &Body) -> Result<(), InvalidFunction> {
        validate(machine, body)?;
        if self.repertoires.get(self.latest).is_none_or(|it| it.machine != *machine) {
            let count = self.repertoires.len();
            self.latest = *self.positions.entry(fingerprint(machine)).or_insert(count);
            self.repertoires.extend((self.latest == count).then(|| Repertoire::new(machine)));
        }
        self.repertoires[self.latest].learn(&Draft::read(body, None));
        Ok(())
    }

    /// How many distinct shapes there are.
    pub fn len(&self) -> usize {
        self.repertoires.iter().map(|repertoire| repertoire.shapes.len()).sum()
    }

    /// Whether no function has been learnt.
    pub fn is_empty(&self) -> bool {
        self.repertoires.is_empty()
    }

    /// The features that any of the functions has, and `cyclic-phis` if there are phis and loops.
    pub fn features(&self) -> Features {
        Features::NONE.with(self.repertoires.iter().flat_map(|it| it.features.iter()))
    }

    /// The case that `seed` stands for, on one of the machines. Its function has none but `features`.
    ///
    /// It is `None` if the shapes that have only those features make no function.
    pub fn case(&self, seed: u64, features: Features) -> Option<Case> {
        let dice = &mut Dice::from_seed(seed);
        generate::case(self.repertoires.get(dice.below(self.repertoires.len()))?, dice, features)
    }

    /// Whether `case` is on one of the machines, and has nothing that was not seen there.
    pub fn admits(&self, case: &Case) -> bool {
        let (repertoire, draft) = (self.repertoire(&case.machine), Draft::read(&case.body, None));
        repertoire.is_some_and(|it| it.admits(&draft))
    }

    pub(crate) fn repertoire(&self, machine: &Machine) -> Option<&Repertoire> {
        self.positions.get(&fingerprint(machine)).map(|&at| &self.repertoires[at])
    }
}

/// Equal for equal machines only. Their text is not: it hides the order of registers across classes.
fn fingerprint(machine: &Machine) -> String {
    format!("{:?}", machine.clone().spelled_out())
}

impl Repertoire {
    fn new(machine: &Machine) -> Self {
        let (shapes, positions, phi_types) = Default::default();
        let machine = machine.clone().spelled_out();
        Self { machine, shapes, positions, phi_types, features: Features::NONE }
    }

    fn learn(&mut self, draft: &Draft) {
        self.features = self.features.with(detect::features(&self.machine, draft).iter());
        // Which values a phi takes is new in each case, and a program that swaps two variables in a
        // loop gives any compiler that has both such phis.
        let can_swap = [Feature::Phis, Feature::Loops].iter().all(|&it| self.features.contains(it));
        self.features.note(Feature::CyclicPhis, can_swap);
        self.phi_types.extend(phi_types(draft));
        for site in Survey::new(&self.machine, draft).sites() {
            let count = self.shapes.len();
            let at = *self.positions.entry(site.key.clone()).or_insert(count);
            self.shapes.extend((at == count).then(|| Shape::new(&self.machine, draft, &site)));
            self.shapes[at].add(&site);
        }
    }

    fn admits(&self, draft: &Draft) -> bool {
        detect::features(&self.machine, draft).is_within(self.features)
            && phi_types(draft).all(|ty| self.phi_types.contains(&ty))
            && Survey::new(&self.machine, draft).sites().all(|site| self.shape_of(&site).is_some())
    }

    /// The shape of an instruction, if it has been seen and in such a use.
    fn shape_of(&self, site: &shape::Site) -> Option<&Shape> {
        let shape = &self.shapes[*self.positions.get(&site.key)?];
        site.usage.is_within(&shape.usage).then_some(shape)
    }
}

fn phi_types(draft: &Draft) -> impl Iterator<Item = Type> {
    draft.blocks.iter().flat_map(|block| &block.phis).map(|phi| draft.types[phi.index()])
}

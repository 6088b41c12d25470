//! What version 2 of the format can say: every algorithm allocates it, and the checker agrees.

use regproof_core::intervals::Intervals;
use regproof_core::trace::{Decision, Site};
use regproof_core::{Algorithm, Allocated, Options, allocate, cost};
use regproof_lir::text::{self, Unit};
use regproof_lir::{FlatFunction, Function, Inst, Location, Point, Root, Value};
use std::path::Path;

const OWN: &str = include_str!("hardware.lir");

fn of_checker(file: &str) -> Vec<Unit> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../checker/tests/hardware").join(file);
    text::parse(&std::fs::read_to_string(path).unwrap()).unwrap().functions
}

fn find(units: Vec<Unit>, name: &str) -> Unit {
    units.into_iter().find(|unit| unit.body.name() == name).unwrap()
}

fn own(name: &str) -> Unit {
    find(text::parse(OWN).unwrap().functions, name)
}

/// The checked allocation of `unit` by `algorithm`, with these `options`.
fn allocated(
    unit: &Unit,
    function: &impl Function,
    algorithm: Algorithm,
    options: Options<'_>,
) -> Allocated {
    let Unit { machine, body, .. } = unit;
    allocate(machine, function, &options.algorithm(algorithm)).unwrap_or_else(|error| {
        let unchecked = allocate(machine, body, &options.algorithm(algorithm).check(false));
        let text = unchecked.map(|it| text::print(machine, body, Some(&it.allocation)));
        let text = text.map(|text| text[text.find("function ").unwrap()..].to_owned());
        let (name, error) = (body.name(), error.display(machine, body));
        panic!("{name}, {algorithm:?}: {error}\n{}", text.unwrap_or_default())
    })
}

fn by_all(unit: &Unit) -> impl Iterator<Item = Allocated> {
    Algorithm::ALL.iter().map(|&it| allocated(unit, &unit.body, it, Options::new()))
}

/// Allocates `unit` in every way: pruned, traced, and with a label on every value.
fn assert_allocates(unit: &Unit) {
    let Unit { machine, body, .. } = unit;
    let mut labelled = FlatFunction::copy_of(body);
    labelled.labels = (0..body.num_values() as u32).map(Value::new).collect();
    for &algorithm in Algorithm::ALL {
        let plain = allocated(unit, body, algorithm, Options::new());
        assert!(cost::measure(machine, body, &plain.allocation).overhead.is_finite());
        allocated(unit, body, algorithm, Options::new().prune(true));

        let mut with_labels = allocated(unit, &labelled, algorithm, Options::new());
        *with_labels.allocation.label_ranges_mut() = plain.allocation.label_ranges().to_vec();
        assert_eq!(with_labels, plain, "{}, {algorithm:?}", body.name());

        let traced = allocated(unit, body, algorithm, Options::new().trace(true));
        assert_eq!(traced.allocation, plain.allocation);
        for event in traced.trace.events() {
            let context = format!("{}, {algorithm:?}: {event:?}", body.name());
            assert!(event.value.is_none_or(|it| it.index() < body.num_values()), "{context}");
            assert!(!matches!(event.site, Site::Inst(it) if it.index() >= body.num_insts()));
            if let Decision::Move { point, to, .. } = event.decision {
                assert!(plain.allocation.moves(point).iter().any(|it| it.to == to), "{context}");
            }
        }
    }
    let intervals = Intervals::new(machine, body).unwrap();
    assert!(intervals.blocks().next().is_some());
}

#[test]
fn the_inputs_that_allocators_get_wrong_on_hardware_are_allocated() {
    let units = of_checker("inputs.lir");
    assert!(units.len() >= 8);
    units.iter().for_each(assert_allocates);
}

#[test]
fn the_functions_of_other_allocators_idioms_are_allocated() {
    let mut units = of_checker("idioms.lir");
    units.extend(of_checker("miscompiles.lir"));
    units.retain(|unit| unit.body.name().starts_with("ok_"));
    assert!(units.len() >= 30, "{}", units.len());
    units.iter().for_each(assert_allocates);
}

#[test]
fn each_feature_is_allocated_under_pressure() {
    let units = text::parse(OWN).unwrap().functions;
    assert!(units.len() >= 20);
    units.iter().for_each(assert_allocates);
}

fn sources(result: &Allocated) -> Vec<Location> {
    let moves = result.allocation.points().flat_map(|point| result.allocation.moves(point));
    moves.map(|single| single.from).collect()
}

#[test]
fn flags_are_made_again_only_if_they_must_be() {
    let remakes = |name| {
        let count = |it: Allocated| {
            sources(&it).iter().filter(|from| matches!(from, Location::Remade(_))).count()
        };
        by_all(&own(name)).map(count).collect::<Vec<_>>()
    };
    assert!(remakes("flags_that_stay").iter().all(|&count| count == 0));
    assert!(remakes("flags_across_a_call").iter().all(|&count| count == 1));
}

#[test]
fn an_undefined_value_is_never_loaded() {
    for result in by_all(&own("undefined_alone")) {
        assert!(sources(&result).iter().all(|from| from.reg().is_some()), "{result:?}");
    }
}

#[test]
fn only_a_call_needs_home_space() {
    assert!(by_all(&own("no_call")).all(|result| result.outgoing_size == 0));
}

#[test]
fn a_base_is_live_and_listed_for_as_long_as_its_derived_pointer() {
    let unit = own("derived_outlives_its_base");
    let output = |inst| unit.body.operands(Inst::new(inst)).next().unwrap().value().unwrap();
    let (base, derived, call) = (output(0), output(1), Inst::new(2));
    for result in by_all(&unit) {
        let roots = result.allocation.roots(call);
        let pair = roots.iter().find(|root| root.base != Location::None).unwrap();
        assert!(roots.contains(&Root::value(base, pair.base)), "{roots:?}");
    }
    let intervals = Intervals::new(&unit.machine, &unit.body).unwrap();
    let end = |value| intervals.ranges(value).last().unwrap().end;
    assert_eq!(end(base), end(derived));
}

#[test]
fn a_value_that_the_loop_does_not_define_is_not_copied_for_a_second_return() {
    for result in by_all(&own("twice_in_a_row")) {
        let after_first = Point::Before(Inst::new(2));
        assert_eq!(result.allocation.moves(after_first), []);
    }
}

#[test]
fn other_allocators_idioms_are_priced() {
    let cost_of = |name| {
        let Unit { machine, body, allocation, .. } = find(of_checker("idioms.lir"), name);
        let cost = cost::measure(&machine, &body, &allocation.unwrap());
        [cost.loads, cost.stores, cost.copies, cost.rematerializations, cost.saved]
    };
    assert_eq!(cost_of("ok_remat_address"), [0, 0, 0, 1, 2]);
    assert_eq!(cost_of("ok_exchange"), [0, 0, 2, 0, 0]);
    assert_eq!(cost_of("ok_dead_instruction_deleted"), [0; 5]);
    assert_eq!(cost_of("ok_constant_to_slot"), [1, 1, 0, 0, 0]);
    assert_eq!(cost_of("ok_spill_to_xmm"), [0, 0, 2, 0, 0]);
    assert_eq!(cost_of("ok_shrink_wrapped"), [1, 1, 2, 0, 0]);
}

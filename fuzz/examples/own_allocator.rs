//! A home-made allocator with a bug: check one of its results, then fuzz it as a test would.
//!
//! It keeps every value in a slot of its own, and loads the inputs for each instruction.

use regproof_fuzz::{Answer, Campaign, Fault, Feature, Features};
use regproof_lir::{Allocation, Body, Function, Location, Machine, Move, Point, Value, text};
use std::error::Error;

/// What the allocator can take. The rest, such as phis and fixed registers, is left out of the cases.
const FEATURES: [Feature; 4] =
    [Feature::Classes, Feature::Clobbers, Feature::Branches, Feature::Loops];

/// With `hasty`, it stores an instruction's outputs only after it has loaded the next one's inputs.
fn allocate(machine: &Machine, body: &Body, hasty: bool) -> Allocation {
    let size = machine.classes().map(|class| u32::from(machine.class_size(class))).max().unwrap();
    let slot = |value: Value| Location::Slot(value.index() as u32 * size);
    let mut allocation = Allocation::new();
    allocation.set_frame_size(body.num_values() as u32 * size);
    for block in body.blocks() {
        let mut stores = Vec::new();
        for inst in body.insts(block).iter() {
            let earlier_stores = std::mem::take(&mut stores);
            let (mut loads, mut locations) = (Vec::new(), Vec::new());
            // Inputs are read before registers are clobbered and outputs are written.
            let (mut read, mut written) = (Default::default(), body.clobbers(inst));
            for operand in body.operands(inst) {
                let (value, is_input) = (operand.value().unwrap(), operand.role().is_input());
                let taken = if is_input { &mut read } else { &mut written };
                let class = machine.type_class(body.value_type(value));
                let reg = (machine.allocatable(class) - *taken).first().unwrap();
                taken.insert(reg);
                locations.push(reg.into());
                if is_input {
                    loads.push(Move::new(slot(value), reg));
                } else {
                    stores.push(Move::new(reg, slot(value)));
                }
            }
            let moves = if hasty { [loads, earlier_stores] } else { [earlier_stores, loads] };
            for step in moves.concat() {
                allocation.push_move(Point::Before(inst), step);
            }
            allocation.set_locations(inst, locations);
        }
    }
    allocation
}

fn main() -> Result<(), Box<dyn Error>> {
    let source = "function f for x64 {\nb0:\n  v0:int = \"one\"\n  \"return\" v0\n}";
    let unit = &text::parse(source)?.functions[0];
    let (machine, body) = (&unit.machine, &unit.body);
    regproof_checker::check(machine, body, &allocate(machine, body, false))?;
    let error = regproof_checker::check(machine, body, &allocate(machine, body, true)).unwrap_err();
    println!("The checker says: {}\n", error.display(machine, body));

    for hasty in [true, false] {
        let subject = move |machine: &Machine, body: &Body| -> Result<Answer, Fault> {
            Ok(Answer::new(allocate(machine, body, hasty)))
        };
        let campaign = Campaign::new()
            .machine(Machine::clone(machine))
            .features(Features::NONE.with(FEATURES));
        let summary = campaign.cases(200).max_findings(1).run(move || subject, |_event| {})?;
        println!("The fuzzer says: {summary}\n");
        assert_eq!(summary.findings.is_empty(), !hasty, "{summary}");
    }
    Ok(())
}

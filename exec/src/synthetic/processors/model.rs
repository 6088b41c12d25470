//! What the interpreter makes of a sequence, laid out as the processor's memory.

use super::processor::{self, CASE_BYTES};
use super::sequence::{End, FRAME_BYTES, Sequence, constant_types};
use super::targets::Target;
use crate::Options;
use crate::synthetic::plan::{Area, Origin};
use crate::synthetic::{Engine, facts::Facts, interpreter::Interpreter, layout::Layout};
use crate::synthetic::{lower::lower, registers::RegisterFile, tape::Tape, trial::Trial};
use regproof_lir::text::{self, Unit};
use regproof_lir::{Machine, Value};

/// The memory of one case, which holds the frame, the constants and the registers.
pub struct Prediction {
    pub before: Vec<u8>,
    /// `None` for a byte that may be anything.
    pub after: Vec<Option<u8>>,
}

pub fn predict(target: &Target, declaration: &str, sequence: &Sequence) -> Prediction {
    let machine: Machine = declaration.parse().expect("the machine is well formed");
    let constants = constant_types(&machine).map(|ty| {
        format!("v{0}:{1}@#v{0} = \"const\" constant\n", ty.index(), machine.type_name(ty))
    });
    let source = format!(
        "lir 2\n{declaration}\nfunction f for {} frame {FRAME_BYTES} {{\nb0:\n{}{}\"exit\"\n}}",
        machine.name(),
        constants.collect::<String>(),
        sequence.text(&machine),
    );
    let unit = text::parse(&source).expect("the function is well formed").functions.remove(0);
    // A byte that the model does not know is one that depends on the poison.
    let [(before, low), (same, high)] = [0, 0xff].map(|it| interpret(target, &unit, sequence, it));
    assert_eq!(before, same, "the poison has changed the bytes at the start");
    let after = low.into_iter().zip(high).map(|(low, high)| (low == high).then_some(low));
    Prediction { before, after: after.collect() }
}

/// The memory of the case before and after `unit`, the function that `sequence` is in.
fn interpret(target: &Target, unit: &Unit, sequence: &Sequence, poison: u8) -> (Vec<u8>, Vec<u8>) {
    let machine = &*unit.machine;
    let facts = Facts::new(machine, &unit.body, unit.allocation.as_ref().expect("it has a frame"));
    let plan = lower(&facts, RegisterFile::new(machine, None), None).expect("it is small");
    let mut plan = plan.expect("the machine declares every move");
    plan.poison = poison;
    // The model leaves open which extension a class has.
    for (class, table) in machine.classes().zip(&mut plan.extensions) {
        *table =
            std::array::from_fn(|top| (target.extension)(machine.class_name(class), top as u8));
    }
    let layout = Layout::new(&plan).expect("it is small");
    let trial = Trial::new(machine, &plan, &layout, &Options::new().seed(sequence.seed));
    let order = machine.byte_order().expect("the machine declares its byte order");
    let mut interpreter = Interpreter::new(machine, &plan, &layout, order, &trial.initial);
    let block = plan.segments.iter().position(|it| matches!(it.origin, Origin::Block(_)));
    let mut tape = Tape::default();
    tape.run(block.expect("the function has a block") as u32, &[], &[], &[]);
    assert!(matches!(interpreter.play(&tape), Ok(Ok(1))));

    let memory = |state: &[u8]| {
        let mut memory = vec![0; CASE_BYTES];
        let mut put = |offset: u32, mut bytes: Vec<u8>| {
            if target.is_big_endian {
                bytes.reverse();
            }
            memory[offset as usize..][..bytes.len()].copy_from_slice(&bytes);
        };
        for (reg, offset) in processor::whole_registers(machine) {
            put(offset, plan.file.above(reg, 0).flatten().map(|at| state[at as usize]).collect());
        }
        for (ty, value) in constant_types(machine).zip(0..) {
            let value = Value::new(value);
            assert_eq!(regproof_lir::Function::value_type(&unit.body, value), ty);
            put(
                processor::constant_offset(ty),
                trial.source[plan.values[value.index()].range()].into(),
            );
        }
        // The interpreter has only the bytes of the frame that some move names.
        for step in &sequence.steps {
            for end in [step.from, step.to] {
                let End::Slot(start) = end else { continue };
                for at in start..start + u32::from(step.size) {
                    put(at, vec![state[layout.offset(Area::Frame, at) as usize]]);
                }
            }
        }
        memory
    };
    (memory(&trial.initial), memory(interpreter.state()))
}

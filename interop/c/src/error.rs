//! Reading an error.

use crate::arguments::index;
use crate::code::Code;
use crate::location::{Location, pack};
use crate::{
    REGPROOF_BAD_ARGUMENT, REGPROOF_INTERNAL_ERROR, REGPROOF_MALFORMED_FUNCTION,
    REGPROOF_NOT_FOUND, REGPROOF_WRONG_ALLOCATION,
};
use regproof_checker::{CheckError, ErrorKind, Site};
use regproof_lir::{self as lir, Point, Value};
use std::ffi::{CString, c_char};

/// Why a call failed. It needs no other handle to stay valid.
#[derive(Clone)]
pub struct Error {
    pub(crate) status: i32,
    rule: CString,
    message: CString,
    steps: Vec<Step>,
    further: Vec<Error>,
}

#[derive(Clone, Copy)]
struct Step {
    site: Site,
    value: Option<Value>,
    location: Option<lir::Location>,
}

/// For `regproof_error_get`: the value that the step is about.
pub const REGPROOF_FIELD_VALUE: i32 = 600;
/// Its instruction, or the one that its move comes before.
pub const REGPROOF_FIELD_INST: i32 = 601;
/// Its operand of that instruction.
pub const REGPROOF_FIELD_OPERAND: i32 = 602;
/// Its move, before that instruction or on the edge.
pub const REGPROOF_FIELD_MOVE: i32 = 603;
/// Its root of that instruction.
pub const REGPROOF_FIELD_ROOT: i32 = 604;
/// Its block, if it is at no instruction.
pub const REGPROOF_FIELD_BLOCK: i32 = 605;
/// Its parameter of that block.
pub const REGPROOF_FIELD_PARAM: i32 = 606;
/// Its edge out of that block.
pub const REGPROOF_FIELD_EDGE: i32 = 607;
/// Its label range.
pub const REGPROOF_FIELD_LABEL_RANGE: i32 = 608;

pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', " ")).unwrap_or_default()
}

impl Error {
    pub(crate) fn new(status: i32, message: &str) -> Self {
        let (rule, message) = (CString::default(), c_string(message));
        Self { status, rule, message, steps: Vec::new(), further: Vec::new() }
    }

    pub(crate) fn rejection(error: &CheckError, code: &Code) -> Self {
        if error.kind() == ErrorKind::Uncertified {
            return Self::new(REGPROOF_INTERNAL_ERROR, error.kind().description());
        }
        let is_malformed = error.is_malformed_function();
        let fault = Step { site: error.site(), value: error.value(), location: error.location() };
        let onward = error.path().iter().copied().chain(error.read());
        let onward =
            onward.map(|s| Step { site: s.site, value: Some(s.value), location: Some(s.location) });
        Self {
            status: if is_malformed {
                REGPROOF_MALFORMED_FUNCTION
            } else {
                REGPROOF_WRONG_ALLOCATION
            },
            rule: c_string(error.kind().rule()),
            message: c_string(&error.display(code.machine(), code).to_string()),
            steps: [fault].into_iter().chain(onward).collect(),
            further: error.further().iter().map(|it| Self::rejection(it, code)).collect(),
        }
    }

    pub(crate) fn text(&self) -> String {
        self.message.to_string_lossy().into_owned()
    }

    fn step(&self, number: i32) -> Option<Step> {
        index(number, self.steps.len(), "step").ok().map(|step| self.steps[step])
    }
}

impl Step {
    fn get(self, field: i32) -> i32 {
        use Site::{Block, Edge, Inst, Label, Move, Operand, Phi, Root};
        match (field, self.site) {
            (REGPROOF_FIELD_VALUE, _) => {
                self.value.map_or(REGPROOF_NOT_FOUND, |v| v.index() as i32)
            }
            (
                REGPROOF_FIELD_INST,
                Inst(i) | Operand(i, _) | Move(Point::Before(i), _) | Root(i, _) | Label(_, i),
            ) => i.index() as i32,
            (
                REGPROOF_FIELD_BLOCK,
                Block(b) | Phi(b, _) | Edge(b, _) | Move(Point::Edge(b, _), _),
            ) => b.index() as i32,
            (REGPROOF_FIELD_OPERAND, Operand(_, number))
            | (REGPROOF_FIELD_MOVE, Move(_, number))
            | (REGPROOF_FIELD_ROOT, Root(_, number))
            | (REGPROOF_FIELD_PARAM, Phi(_, number))
            | (REGPROOF_FIELD_EDGE, Edge(_, number) | Move(Point::Edge(_, number), _))
            | (REGPROOF_FIELD_LABEL_RANGE, Label(number, _)) => number as i32,
            (REGPROOF_FIELD_VALUE..=REGPROOF_FIELD_LABEL_RANGE, _) => REGPROOF_NOT_FOUND,
            _ => REGPROOF_BAD_ARGUMENT,
        }
    }
}

/// The error in words, with the caller's names, and then its further faults. It lasts as long as the error,
/// and is empty for null.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_error_message(error: Option<&Error>) -> *const c_char {
    error.map_or(c"", |error| &error.message).as_ptr()
}

/// The name of the checker's rule that is broken, or else an empty string. It lasts as long.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_error_rule(error: Option<&Error>) -> *const c_char {
    error.map_or(c"", |error| &error.rule).as_ptr()
}

/// How many steps the error has: none unless a rule is broken. Step 0 is what is at fault. If a
/// read does not find its value, further steps lead from there, and the last is that read.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_error_steps(error: Option<&Error>) -> i32 {
    error.map_or(REGPROOF_BAD_ARGUMENT, |error| error.steps.len().try_into().unwrap_or(i32::MAX))
}

/// A `REGPROOF_FIELD_` of a step, or `REGPROOF_NOT_FOUND` if the step has none such.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_error_get(error: Option<&Error>, step: i32, field: i32) -> i32 {
    error.and_then(|error| error.step(step)).map_or(REGPROOF_BAD_ARGUMENT, |step| step.get(field))
}

/// The location that a step is about. Its kind is `REGPROOF_AT_NOWHERE` if there is none, or no step.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_error_location(error: Option<&Error>, step: i32) -> Location {
    pack(error.and_then(|error| error.step(step)?.location).unwrap_or_default())
}

/// The function's other faults, by their number from 0, and null after the last. Each is a part of `error`,
/// so it lasts as long and must not be freed.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_error_further(error: Option<&Error>, number: i32) -> Option<&Error> {
    error?.further.get(usize::try_from(number).ok()?)
}

/// Frees an error, unless it is null.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_error_free(error: Option<Box<Error>>) {
    drop(error);
}

//! The checker's error, as steps on the rows of a sheet.

use crate::explain;
use crate::locations::Locations;
use crate::sheet::{Position, Row, Sheet, early, late, position};
use regproof_checker::{CheckError, Site};
use regproof_lir::{Location, Names, Operand, Point, Value};
use serde_json::json;

/// The steps are in the order in which they run. Each has one of these kinds:
///
/// - `cause`, then any number of `enter` and `pass`, then `read`, for a fault of data flow;
/// - `cause`, and `other` for what it conflicts with, for any other fault.
pub fn encode(sheet: &Sheet, locations: &Locations, error: &CheckError) -> serde_json::Value {
    let unit = &sheet.unit;
    let step = |kind: &str,
                site,
                value: Option<Value>,
                location: Option<Location>,
                text: String| {
        json!({
            "kind": kind,
            "position": if kind == "read" { locate_read(sheet, site) } else { locate(sheet, site) },
            "value": value.map(Value::index),
            "location": location.and_then(|location| locations.find(location)),
            "text": text,
        })
    };
    let cause = explain::cause(unit, error);
    let mut steps = vec![step("cause", error.site(), error.value(), error.location(), cause)];
    for on in error.path() {
        let (kind, text) = match on.site {
            Site::Block(block) => ("enter", format!("enters {}", unit.body.block_name(block))),
            _ => ("pass", explain::passage(unit, on)),
        };
        steps.push(step(kind, on.site, Some(on.value), Some(on.location), text));
    }
    if let Some(read) = error.read() {
        let mut text = explain::arrival(unit, read);
        if let Site::Label(range, _) = read.site {
            let label = sheet.allocation.label_ranges()[range as usize].label;
            text += &format!(" for the label {}", unit.body.label_name(label));
        }
        steps.push(step("read", read.site, Some(read.value), Some(read.location), text));
    }
    if let Some(site) = error.other() {
        let (value, location) = subject(sheet, site);
        steps.push(step("other", site, value, location, explain::other(error).into()));
    }
    json!({ "rule": error.kind().rule(), "message": explain::headline(unit, error), "steps": steps })
}

/// The value and the location of an operand, or the location that a move writes.
fn subject(sheet: &Sheet, site: Site) -> (Option<Value>, Option<Location>) {
    match site {
        Site::Operand(inst, number) => {
            let (operand, location) = sheet.operands(inst).nth(number as usize).unzip();
            (operand.and_then(Operand::value), location)
        }
        Site::Move(point, number) => {
            (None, sheet.allocation.moves(point).get(number as usize).map(|step| step.to))
        }
        _ => (None, None),
    }
}

/// A remake reads before it writes.
pub fn locate_read(sheet: &Sheet, site: Site) -> Position {
    locate(sheet, site) - u32::from(matches!(site, Site::Move(..)))
}

fn locate(sheet: &Sheet, site: Site) -> Position {
    match site {
        Site::Block(block) => sheet.positions_of(block).start,
        Site::Phi(block, phi) => late(sheet.rows_of(block).start + 1 + phi),
        Site::Edge(block, _) => sheet.positions_of(block).end - 1,
        Site::Inst(inst) | Site::Root(inst, _) => late(sheet.row_of(inst)),
        Site::Operand(inst, number) => {
            let (row, operand) = (sheet.row_of(inst), sheet.operands(inst).nth(number as usize));
            operand.map_or(late(row), |(operand, _)| position(row, operand))
        }
        Site::Move(Point::Before(inst), number) => {
            let has_it = |row: &Row| matches!(*row, Row::Moves { first, .. } if first <= number);
            let above = &sheet.rows[..sheet.row_of(inst) as usize];
            late(above.iter().rposition(has_it).unwrap_or(0) as u32)
        }
        Site::Label(range, inst) => {
            let range = sheet.allocation.label_ranges()[range as usize];
            let is_there = range.insts.contains(inst) && sheet.has(inst);
            early(if is_there { sheet.row_of(inst) } else { 1 + range.label })
        }
        _ => 0,
    }
}

//! One of the checker's faults, as steps on the rows of a sheet.

use crate::locations::Locations;
use crate::sheet::{Position, Row, Sheet, early, late, position};
use regproof_checker::{CheckError, Remark, RemarkKind, Site};
use regproof_lir::{Point, Value, text::Unit};
use serde_json::json;

/// The steps are the error's [remarks](CheckError::remarks).
pub fn encode(sheet: &Sheet, locations: &Locations, error: &CheckError) -> serde_json::Value {
    let Unit { machine, body, .. } = &sheet.unit;
    let step = |Remark { kind, site, value, location, mut text, .. }| {
        let (kind, position) = match kind {
            RemarkKind::Cause => ("cause", locate(sheet, site)),
            RemarkKind::Enter => ("enter", locate(sheet, site)),
            RemarkKind::Pass => ("pass", locate(sheet, site)),
            RemarkKind::Read => ("read", locate_read(sheet, site)),
            _ => ("other", locate(sheet, site)),
        };
        if let ("read", Site::Label(range, _)) = (kind, site) {
            let label = sheet.allocation.label_ranges()[range as usize].label;
            text = format!("for the label {}: {text}", body.label_name(label));
        }
        json!({
            "kind": kind,
            "position": position,
            "value": value.map(Value::index),
            "location": location.and_then(|location| locations.find(location)),
            "text": text,
        })
    };
    let steps = Vec::from_iter(error.remarks(machine, body).into_iter().map(step));
    json!({ "rule": error.kind().rule(), "message": error.headline(machine, body), "steps": steps })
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

//! One allocation of one function, in the form that `assets/model.js` reads.

use crate::locations::Locations;
use crate::log::Share;
use crate::numbers::Numbers;
use crate::places::{Interval, Places};
use crate::sheet::{Position, Sheet};
use crate::{fault, lines};
use regproof_checker::CheckError;
use regproof_core::cost;
use regproof_lir::{Function, Location, Names, RegKind, Type, text};
use serde_json::{Value, json};
use std::collections::BTreeSet;

pub fn encode(sheet: &Sheet, places: &Places, error: Option<&CheckError>) -> Value {
    let (machine, body) = (&sheet.unit.machine, &sheet.unit.body);
    let locations = Locations::new(sheet);
    let types: BTreeSet<Type> = sheet.values().map(|value| body.value_type(value)).collect();
    let types = Vec::from_iter(types);
    let describe_type =
        |&ty| json!([text::spelled(machine.type_name(ty)), machine.type_class(ty).index()]);
    let describe_class = |it| json!([machine.class_name(it), machine.allocatable(it).len()]);
    let (templates, rows) = lines::encode(sheet, &locations);
    let (values, shares) = values(sheet, places, &types, &locations);
    let missed =
        places.missed.iter().map(|&(at, value, it)| json!([at, value.index(), locations.find(it)]));
    let faults = error.into_iter().flat_map(CheckError::faults);
    json!({
        "classes": Value::from_iter(machine.classes().map(describe_class)),
        "types": Value::from_iter(types.iter().map(describe_type)),
        "locations": Value::from_iter(locations.0.iter().map(|&at| describe(sheet, at))),
        "templates": templates,
        "rows": rows,
        "blocks": blocks(sheet),
        "values": values,
        "shares": shares,
        "missed": Value::from_iter(missed),
        "weights": weights(sheet),
        "faults": Value::from_iter(faults.map(|error| fault::encode(sheet, &locations, error))),
        "mayHaveMore": error.is_some_and(CheckError::may_have_more),
    })
}

/// A location's name and kind, and a register's class and number.
fn describe(sheet: &Sheet, location: Location) -> Value {
    let machine = &sheet.unit.machine;
    let name = sheet.unit.body.location_name(machine, location);
    let Location::Reg(reg) = location else {
        return json!([name, if location.is_memory() { "slot" } else { "constant" }]);
    };
    let kind = match machine.reg_kind(reg) {
        RegKind::Saved => "saved",
        RegKind::Scratch => "scratch",
        RegKind::Reserved => "reserved",
        _ => "volatile",
    };
    json!([text::spelled(&name), kind, machine.reg_class(reg).index(), reg.index()])
}

/// For each block: its number, its loop depth, whether it heads a loop, and whether it is reachable.
fn blocks(sheet: &Sheet) -> String {
    let (body, intervals) = (&sheet.unit.body, &sheet.intervals);
    let mut headers = vec![None; body.num_blocks()];
    intervals.loops().for_each(|it| headers[it.header.index()] = Some(it.positions.end));
    let (mut depths, mut open) = (vec![0; body.num_blocks()], Vec::new());
    for block in intervals.blocks() {
        let start = intervals.positions(block).unwrap_or_default().start;
        while open.pop_if(|end| *end <= start).is_some() {}
        open.extend(headers[block.index()]);
        depths[block.index()] = open.len();
    }
    let (mut numbers, mut previous) = (Numbers::default(), 0);
    for block in body.blocks() {
        numbers.push_after(&mut previous, body.block_number(block) as usize);
        numbers.push(depths[block.index()]);
        numbers.push(headers[block.index()].is_some().into());
        numbers.push(sheet.is_reachable(block).into());
    }
    numbers.0
}

/// For each block, its frequency and then its weighted cost, to six digits.
fn weights(sheet: &Sheet) -> Vec<f64> {
    let (machine, body, mut weights) = (&sheet.unit.machine, &sheet.unit.body, Vec::new());
    let rounded = |weight: f64| format!("{weight:.5e}").parse().unwrap_or(weight);
    cost::measure_blocks(machine, body, &sheet.allocation, |frequency, cost| {
        weights.extend([frequency, cost].map(rounded));
    });
    weights
}

/// In words, how a location has a value of `size` bytes.
pub fn describe_share(Share { first, end, at, slot_size }: Share, size: u32) -> String {
    let is_part = end - first < size;
    let mut words = Vec::from_iter(is_part.then(|| format!("bytes {first}..{end}")));
    match slot_size {
        Some(slot) if slot > end - first => words.push(format!("at byte {at} of {slot}")),
        None if at > 0 => words.push(format!("at byte {at}")),
        _ if !is_part => words.push("without its extension".into()),
        _ => {}
    }
    words.join(" ")
}

/// For each value: its number, its type, its source, its live ranges and its intervals. Then the
/// words for the intervals that are shares, each after its position among all intervals.
fn values(
    sheet: &Sheet,
    places: &Places,
    types: &[Type],
    locations: &Locations,
) -> (String, Vec<(usize, String)>) {
    let body = &sheet.unit.body;
    let (mut numbers, mut last_number, mut last_start) = (Numbers::default(), 0, 0);
    let mut span = |numbers: &mut Numbers, start: Position, end: Position| {
        numbers.push_after(&mut last_start, start as usize);
        numbers.push((end - start) as usize);
    };
    let (mut rest, mut shares) = (&places.intervals[..], Vec::new());
    for value in sheet.values() {
        numbers.push_after(&mut last_number, body.value_number(value) as usize);
        numbers.push(types.partition_point(|&ty| ty < body.value_type(value)));
        numbers.push_after(&mut value.index(), sheet.source(value).index());
        let live = places.liveness.of(value);
        numbers.push(live.len());
        live.iter().for_each(|range| span(&mut numbers, range.start, range.end));

        let (own, earlier) =
            (rest.partition_point(|it| it.value == value), places.intervals.len() - rest.len());
        numbers.push(own);
        for (&Interval { start, end, location, share, .. }, at) in rest[..own].iter().zip(earlier..)
        {
            let location = locations.find(location).expect("an interval is in a lane");
            shares.extend(share.map(|share| (at, describe_share(share, sheet.size(value)))));
            numbers.push(location);
            span(&mut numbers, start, end);
        }
        rest = &rest[own..];
    }
    (numbers.0, shares)
}

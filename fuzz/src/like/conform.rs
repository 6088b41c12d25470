//! Bringing a function that the reducer has cut back within the known shapes.
//!
//! A cut changes the instructions around it: a branch that loses an edge must become a jump, and a
//! call that loses an argument must become a smaller call. Each such instruction is replaced by the
//! lightest known one that can stand in its place.

use super::Repertoire;
use super::shape::{Shape, Site, Start, Survey};
use crate::draft::{Draft, DraftInst};
use crate::reduce::repair;
use regproof_lir::Value;

impl Repertoire {
    /// `draft`, which was cut from `before`, with only known shapes. Unless no instruction had to be
    /// replaced it is lighter than `before`, so that reduction ends.
    pub(crate) fn conform(&self, mut draft: Draft, before: &Draft) -> Option<Draft> {
        let survey = Survey::new(&self.machine, &draft);
        let sites: Vec<Site> = survey.sites().collect();
        let (is_read, graph) = (survey.is_read, draft.graph());
        let mut most = before.weight();
        // Backward, so that taking an instruction out moves no site that is still to come.
        for site in sites.iter().rev() {
            let inst = match self.shape_of(site) {
                Some(shape) => Some(shape.instance(&site.values)),
                None if is_idle(site) => None,
                None => {
                    most = before.weight() - 1;
                    let mut inputs =
                        Vec::from_iter(draft.blocks[site.block].insts[site.at].reads());
                    let others = draft.available(&graph, site.block, site.at);
                    inputs.extend(others.filter(|it| is_read.get(it.index()) == Some(&true)));
                    Some(self.replacement(&mut draft, site, &inputs)?)
                }
            };
            draft.blocks[site.block].insts.splice(site.at..=site.at, inst);
        }
        repair(&mut draft);
        (draft.weight() <= most && self.admits(&draft)).then_some(draft)
    }

    /// An instruction for `site` that reads some of `inputs`, and defines all that is still read.
    fn replacement(&self, draft: &mut Draft, site: &Site, inputs: &[Value]) -> Option<DraftInst> {
        let fits = |shape: &&Shape| {
            (shape.key.start, &shape.key.edges) == (site.key.start, &site.key.edges)
                && site.usage.joins <= shape.usage.joins
                && site.usage.passes <= shape.usage.passes
        };
        let mut shapes: Vec<&Shape> = self.shapes.iter().filter(fits).collect();
        // Many faults need the clobbers, so a call stays a call if it can.
        shapes.sort_by_key(|shape| (shape.key.clobbers != site.key.clobbers, shape.weight()));
        let outputs = site.key.operands.iter().filter(|operand| operand.role().is_output());
        let outputs = outputs.filter_map(|operand| operand.value()).map(Value::index);
        let needed = outputs.filter(|&own| site.usage.is_read[own]).map(|own| site.values[own]);
        let needed: Vec<Value> = needed.collect();
        let (shape, values) =
            shapes.iter().find_map(|it| Some((it, assign(draft, it, inputs, &needed)?)))?;
        let own = values.into_iter().zip(&shape.key.types);
        let values =
            Vec::from_iter(own.map(|(value, &ty)| value.unwrap_or_else(|| draft.value(ty))));
        Some(shape.instance(&values))
    }
}

/// Whether the instruction is what is left of a jump between two blocks that were merged.
fn is_idle(Site { key, .. }: &Site) -> bool {
    key.operands.is_empty() && key.edges.is_none() && key.start == Start::Inner
}

/// A value for each input of `shape`, and an output of it for each of the `needed` values.
fn assign(
    draft: &Draft,
    shape: &Shape,
    inputs: &[Value],
    needed: &[Value],
) -> Option<Vec<Option<Value>>> {
    let mut values = vec![None; shape.key.types.len()];
    let suits = |own: usize, value: Value| shape.key.types[own] == draft.types[value.index()];
    for &value in needed {
        let output = shape.results().find(|&own| values[own].is_none() && suits(own, value))?;
        values[output] = Some(value);
    }
    for &own in &shape.reads {
        let is_free = |&value: &Value| suits(own, value) && !values.contains(&Some(value));
        values[own] = Some(inputs.iter().copied().find(is_free)?);
    }
    Some(values)
}

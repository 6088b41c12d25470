//! `alloc --trace`: the allocator's reasons, as comments in the allocated LIR.

use crate::explain;
use crate::job::Job;
use regproof_core::trace::{Site, Trace};
use regproof_lir::text::{self, Unit};
use regproof_lir::{Block, Body, Function, Inst, Names, Place};
use std::collections::BTreeMap;

/// The text of the job's function, with each event as a comment under the line that it is about.
pub fn print(job: &mut Job<'_>) -> Option<String> {
    annotate(&job.unit, &job.trace).or_else(|| {
        let cause = "the trace does not fit the printed function, which is a bug in regproof";
        job.record.fail(explain::bad_function(job.source, &job.unit, cause))
    })
}

/// The printer keeps no positions, so this reads the printed text back and asks where its lines are.
/// Returns None if that text does not read back.
fn annotate(unit: &Unit, trace: &Trace) -> Option<String> {
    let Unit { machine, body, allocation, .. } = unit;
    let source = text::print(machine, body, allocation.as_ref());
    let printed = text::parse(&source).ok()?.functions.pop()?;
    let lines = Lines::new(body, &printed.body)?;
    let places: Option<Vec<Place>> = trace.events().iter().map(|it| lines.of(it.site)).collect();

    // The comments, by the offset of the end of their line.
    let mut comments = BTreeMap::<usize, String>::new();
    for (event, bytes) in trace.events().iter().zip(printed.locate(&source, &places?)) {
        let start = bytes?.start;
        let sentence = match event.site {
            Site::Edge { .. } => {
                format!("on {}, {}", event.site.display(body), event.display(machine, body))
            }
            _ => event.display(machine, body).to_string(),
        };
        // A quoted register name may hold a line break, which would end the comment.
        let sentence = sentence.replace(char::is_control, " ");
        let under_line = comments.entry(start + source[start..].find('\n')?).or_default();
        under_line.extend(["\n      ; ", &sentence]);
    }
    let (mut annotated, mut done) = (String::new(), printed.span.start);
    for (line_end, comment) in comments {
        annotated.extend([&source[done..line_end], &comment]);
        done = line_end;
    }
    Some(annotated + &source[done..])
}

/// The lines of the printed function, which has a further block for each edge that was split.
struct Lines {
    /// The block's head and its terminator.
    blocks: BTreeMap<Block, (Place, Place)>,
    insts: BTreeMap<Inst, Place>,
}

impl Lines {
    fn new(original: &Body, printed: &Body) -> Option<Self> {
        let by_name: BTreeMap<String, Block> =
            printed.blocks().map(|block| (printed.block_name(block), block)).collect();
        let mut lines = Self { blocks: BTreeMap::new(), insts: BTreeMap::new() };
        for block in original.blocks() {
            let twin = *by_name.get(&original.block_name(block))?;
            let places = || printed.insts(twin).iter().map(Place::Inst);
            lines.blocks.insert(block, (Place::Block(twin), places().next_back()?));
            lines.insts.extend(original.insts(block).iter().zip(places()));
        }
        Some(lines)
    }

    fn of(&self, site: Site) -> Option<Place> {
        match site {
            Site::Entry(block) => self.blocks.get(&block).map(|&(head, _)| head),
            Site::Edge { from, .. } => self.blocks.get(&from).map(|&(_, terminator)| terminator),
            Site::Inst(inst) => self.insts.get(&inst).copied(),
            _ => None,
        }
    }
}

//! How many values of each class are live at once in each loop.

use crate::cfg::Cfg;
use crate::collections::ClassMap;
use crate::entities::{BlockId, InstId, LoopId};
use cranelift_entity::EntityRef;
use cranelift_entity::packed_option::ReservedValue;
use regproof_lir::Class;

#[derive(Clone, Copy, Default)]
struct LoopPressure {
    /// At the fullest point.
    peak: u32,
    /// Throughout: those that are defined before the loop.
    live_through: u32,
}

/// The live values of one class, during a backward pass. The operands of an instruction come in
/// any order, so `now` counts towards the peak only between instructions.
#[derive(Clone, Copy, Default)]
pub(super) struct Count {
    pub now: u32,
    /// The most so far in the block.
    peak: u32,
    /// The last instruction to change `now`, and what that was just after the instruction.
    inst: InstId,
    after_inst: u32,
}

impl Count {
    /// Must come before `inst` changes `now`.
    #[inline]
    pub fn enter(&mut self, inst: InstId) {
        if self.inst != inst {
            (self.inst, self.after_inst, self.peak) = (inst, self.now, self.peak.max(self.now));
        }
    }

    /// An output that nothing uses still takes a register to the end of its instruction.
    #[inline]
    pub fn add_dead_output(&mut self) {
        self.peak = self.peak.max(self.after_inst + 1);
    }

    /// Counts `now` towards the peak.
    #[inline]
    pub fn sample(&mut self) {
        self.peak = self.peak.max(self.now);
    }
}

#[derive(Default)]
pub(super) struct Pressure {
    pub counts: ClassMap<Count>,
    /// By loop, and then by class.
    loops: Vec<LoopPressure>,
}

impl Pressure {
    pub fn reset(&mut self, classes: usize, loops: usize) {
        let inst = InstId::reserved_value();
        self.counts.refill(classes, Count { inst, ..Count::default() });
        self.loops.clear();
        self.loops.resize(loops * classes, LoopPressure::default());
    }

    /// How many registers of `class` the values that a loop defines need at once.
    pub fn within(&self, id: LoopId, class: Class) -> usize {
        let pressure = self.loops[self.index(id, class)];
        (pressure.peak - pressure.live_through) as usize
    }

    /// Starts at the end of a block that is in a loop.
    #[inline]
    pub fn start_block(&mut self) {
        self.counts.values_mut().for_each(|count| count.peak = count.now);
    }

    /// The header is a loop's last block in the pass, and what is live into it is live throughout.
    pub fn end_block(&mut self, cfg: &Cfg, block: BlockId, id: LoopId) {
        let finished_in = cfg.loops[id].parent.expand().filter(|_| cfg.loops[id].header() == block);
        for (class, count) in self.counts.iter() {
            let index = self.index(id, class);
            let peak = self.loops[index].peak.max(count.peak).max(count.now);
            self.loops[index] = LoopPressure { peak, live_through: count.now };
            if let Some(outer) = finished_in.map(|outer| self.index(outer, class)) {
                self.loops[outer].peak = self.loops[outer].peak.max(peak);
            }
        }
    }

    #[inline]
    fn index(&self, id: LoopId, class: Class) -> usize {
        id.index() * self.counts.len() + class.index()
    }
}

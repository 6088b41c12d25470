//! The values that might start a join or a loop header in a register.

use super::next_use::UseWeight;
use crate::algorithms::scan::State;
use crate::collections::SparseMap;
use crate::frequency::Frequencies;
use crate::intervals::ExactLifetimes;
use crate::plan::Binding;
use regproof_lir::{Policy, Reg, RegSet};

/// Its frequencies count only forward edges, since the scan has yet to see the back edges.
#[derive(Clone, Copy, Default)]
pub(super) struct Candidate {
    /// How often it arrives in a register, and how often it is dirty there.
    pub in_register: f32,
    pub dirty: f32,
    /// The register that it most often arrives in, if one has a majority, and by how much that
    /// leads. This is Boyer and Moore's vote.
    pub reg: Option<Reg>,
    lead: f32,
    /// A call-preserved register that it arrives in, and how often it arrives in any of those.
    pub preserved: Option<Reg>,
    pub in_preserved: f32,
    pub next_use: UseWeight,
    pub priority: f32,
    /// At a loop header: how often a trip reads it, up to once, and the policy of the first fixed or
    /// subset operand that does.
    pub reads: f32,
    pub demand: Option<Policy>,
    /// For a header's phi: the same, for a use soon by any instruction of the loop, which may be of
    /// a value that takes over the phi's register by a tie.
    pub later_demand: Option<Policy>,
}

impl Candidate {
    #[inline]
    fn add_edge(&mut self, reg: Option<Reg>, frequency: f32, is_dirty: bool, preserved: RegSet) {
        self.in_register += frequency;
        self.dirty += if is_dirty { frequency } else { 0.0 };
        let Some(reg) = reg else { return };
        if preserved.contains(reg) {
            self.preserved = Some(reg);
            self.in_preserved += frequency;
        }
        self.lead += if self.reg == Some(reg) { frequency } else { -frequency };
        if self.lead < 0.0 {
            (self.reg, self.lead) = (Some(reg), -self.lead);
        }
    }
}

pub(super) type Candidates = SparseMap<Candidate>;

/// Lists the values and phis that the forward edges into the current block bring in registers, and
/// returns the frequency of those edges together.
pub(super) fn collect(
    state: &State<'_, ExactLifetimes<'_>>,
    frequencies: &Frequencies,
    preserved: RegSet,
    candidates: &mut Candidates,
) -> f32 {
    let (cfg, code) = (state.cfg, state.code);
    let (phis, mut entering) = (code.phis(state.block), 0.0);
    candidates.clear();
    for &id in cfg.in_edges(state.block) {
        let edge = cfg.edges[id];
        if edge.is_back() {
            break;
        }
        let (frequency, exit) = (frequencies.edge(edge), state.block_states.exit(edge.from));
        entering += frequency;
        for &Binding { value, reg, is_dirty } in exit {
            if state.is_live(value) {
                candidates.entry(value).add_edge(Some(reg), frequency, is_dirty, preserved);
            }
        }
        for (&phi, &input) in phis.iter().zip(code.phi_inputs(id)) {
            // A constant is as easy to put in any register as a value that is in one.
            let (held, is_constant) =
                (exit.iter().find(|it| it.value == input), code.is_constant(input));
            if (held.is_some() || is_constant) && code.values[phi].is_used() {
                let is_dirty = is_constant || held.is_some_and(|held| held.is_dirty);
                candidates.entry(phi).add_edge(
                    held.map(|held| held.reg),
                    frequency,
                    is_dirty,
                    preserved,
                );
            }
        }
    }
    entering
}

//! Writes down what the demands have shown, for the kernel.

use super::demands::Demands;
use super::versions::{Meaning, Version, Versions};
use crate::array::Array;
use crate::kernel::certificate::{
    CLAIMED, Certificate, Claim, Lemma, Token, UNDEFINED, UNKNOWN, token,
};
use crate::kernel::program::Program;

#[derive(Debug, Default)]
pub struct Certifier {
    /// For each join that is needed, the position of its claim.
    positions: Array<u32>,
}

impl Certifier {
    pub fn run(
        &mut self,
        program: &Program,
        versions: &mut Versions,
        demands: &Demands,
        to: &mut Certificate,
    ) {
        self.claims(program, versions, to);
        self.lemmas(program, versions, demands, to);
        to.kept.0.clone_from(&demands.kept.0);
    }

    /// A block's claims are in the order of their joins, so that a leader comes before those that equal it.
    fn claims(&mut self, program: &Program, versions: &mut Versions, to: &mut Certificate) {
        // Each block's end starts out as its start, which is the sum of the counts before it.
        to.claim_ends.reset(program.blocks.len() + 1, 0);
        versions
            .joins
            .0
            .iter()
            .for_each(|join| to.claim_ends[join.block + 1] += u32::from(join.is_needed));
        super::accumulate(&mut to.claim_ends.0);
        to.claims.reset(to.claim_ends[program.blocks.len()], Claim::default());
        self.positions.truncate(0);
        for join in &versions.joins.0 {
            self.positions.push(to.claim_ends[join.block]);
            to.claim_ends[join.block] += u32::from(join.is_needed);
        }
        for number in 0..versions.joins.len() {
            let join = versions.joins[number];
            if join.is_needed {
                let token = self.token(program, versions, join.link);
                to.claims[self.positions[number]] = Claim { cell: join.cell, phi: join.phi, token };
            }
        }
    }

    fn lemmas(
        &self,
        program: &Program,
        versions: &mut Versions,
        demands: &Demands,
        to: &mut Certificate,
    ) {
        let lemmas = &mut to.lemmas.0;
        lemmas.clear();
        lemmas.extend(demands.lemmas.iter().map(|&(demand, block)| {
            let [value, place] =
                [demand.value, demand.place].map(|it| self.token(program, versions, it));
            Lemma { value, place, block }
        }));
        // Versions that were merged later can make two lemmas the same. The kernel finds the nearest one
        // before a read, so one that another dominates would hide that.
        let key = |lemma: &Lemma| (lemma.value, lemma.place, lemma.block);
        lemmas.sort_unstable_by_key(key);
        lemmas.dedup_by(|next, kept| {
            (next.value, next.place) == (kept.value, kept.place)
                && next.block < program.blocks[kept.block].end
        });
        lemmas.sort_unstable_by_key(|lemma| lemma.block);
        to.lemma_ends.reset(program.blocks.len(), 0);
        lemmas.iter().for_each(|lemma| to.lemma_ends[lemma.block] += 1);
        super::accumulate(&mut to.lemma_ends.0);
        to.lemma_order.truncate(0);
        to.lemma_order.0.extend(0..lemmas.len() as u32);
        to.lemma_order.0.sort_unstable_by_key(|&lemma| key(&lemmas[lemma as usize]));
    }

    #[inline]
    fn token(&self, program: &Program, versions: &mut Versions, version: Version) -> Token {
        match versions.leader(version).meaning() {
            Meaning::Fresh(op) => token(op, program.ops[op].traced.into()),
            Meaning::Join(join) => {
                token(self.positions[join], CLAIMED + u32::from(versions.joins[join].traced))
            }
            Meaning::Undefined => UNDEFINED,
            Meaning::Unknown | Meaning::Pending => UNKNOWN,
        }
    }
}

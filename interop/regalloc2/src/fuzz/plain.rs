//! A function that can say all that regalloc2's trait can.

use regalloc2::{Block, Function, Inst, InstRange, Operand, PRegSet, RegClass, VReg};

#[derive(Clone, Debug, Default)]
pub struct Plain {
    pub entry: usize,
    pub blocks: Vec<PlainBlock>,
    pub insts: Vec<PlainInst>,
    pub vregs: usize,
    pub slots_by_class: [usize; 3],
    pub named_by_last_slot: bool,
    pub repeats_defs: bool,
    pub labels: Vec<(VReg, Inst, Inst, u32)>,
}

#[derive(Clone, Debug, Default)]
pub struct PlainBlock {
    pub insts: std::ops::Range<usize>,
    pub params: Vec<VReg>,
    pub successors: Vec<Block>,
    pub arguments: Vec<Vec<VReg>>,
    pub predecessors: Vec<Block>,
    pub is_cold: bool,
}

#[derive(Clone, Debug, Default)]
pub struct PlainInst {
    pub operands: Vec<Operand>,
    pub clobbers: PRegSet,
    pub is_branch: bool,
    pub is_ret: bool,
}

impl Plain {
    /// Works out the predecessors and the terminators, once the blocks are all there.
    pub fn link(&mut self) {
        for from in 0..self.blocks.len() {
            let PlainBlock { insts, successors, .. } = self.blocks[from].clone();
            let last = &mut self.insts[insts.end - 1];
            (last.is_branch, last.is_ret) = (!successors.is_empty(), successors.is_empty());
            for to in successors {
                self.blocks[to.index()].predecessors.push(Block::new(from));
            }
        }
    }
}

impl Function for Plain {
    fn num_insts(&self) -> usize {
        self.insts.len()
    }

    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    fn entry_block(&self) -> Block {
        Block::new(self.entry)
    }

    fn block_insns(&self, block: Block) -> InstRange {
        let insts = &self.blocks[block.index()].insts;
        InstRange::new(Inst::new(insts.start), Inst::new(insts.end))
    }

    fn block_succs(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].successors
    }

    fn block_preds(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].predecessors
    }

    fn block_params(&self, block: Block) -> &[VReg] {
        &self.blocks[block.index()].params
    }

    fn is_ret(&self, inst: Inst) -> bool {
        self.insts[inst.index()].is_ret
    }

    fn is_branch(&self, inst: Inst) -> bool {
        self.insts[inst.index()].is_branch
    }

    fn branch_blockparams(&self, block: Block, _: Inst, edge: usize) -> &[VReg] {
        &self.blocks[block.index()].arguments[edge]
    }

    fn inst_operands(&self, inst: Inst) -> &[Operand] {
        &self.insts[inst.index()].operands
    }

    fn inst_clobbers(&self, inst: Inst) -> PRegSet {
        self.insts[inst.index()].clobbers
    }

    fn num_vregs(&self) -> usize {
        self.vregs
    }

    fn debug_value_labels(&self) -> &[(VReg, Inst, Inst, u32)] {
        &self.labels
    }

    fn spillslot_size(&self, class: RegClass) -> usize {
        self.slots_by_class[class as usize]
    }

    fn multi_spillslot_named_by_last_slot(&self) -> bool {
        self.named_by_last_slot
    }

    fn allow_multiple_vreg_defs(&self) -> bool {
        self.repeats_defs
    }

    fn is_block_cold(&self, block: Block) -> bool {
        self.blocks[block.index()].is_cold
    }
}

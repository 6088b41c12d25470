//! The pipeline, from top to bottom. Start here.
//!
//! Each stage is a struct that keeps its memory from one function to the next. It is handed what it
//! reads, and changes only what it makes.

use crate::algorithms::{Algorithms, Tier};
use crate::allocated::Allocated;
use crate::cfg::{Cfg, Forwarding};
use crate::coalesce::Coalescer;
use crate::code::{Code, Input};
use crate::cost;
use crate::error::Error;
use crate::frequency::Frequencies;
use crate::intervals::{Analyses, LiveIntervals};
use crate::lower::Lowered;
use crate::moves::Resolver;
use crate::options::Options;
use crate::plan::Plan;
use crate::prune::Pruner;
use crate::resolve::{Schedule, Written, write_locations, write_moves};
use crate::second_return;
use crate::shrink_wrap::Wrapped;
use crate::spill_slots::{Frame, Homes, SpillSlots};
use crate::spill_stores::SpillStores;
use crate::stack_maps::{DebugRanges, StackMaps, Whereabouts};
use crate::trace::Recorder;
use crate::unreachable;
use regproof_checker::Checker;
use regproof_lir::constraints::Solver;
use regproof_lir::{Allocation, Function, Machine, RegKind, Validator, Value};

/// After a function of more instructions than this, the stages give their memory back before the
/// checker takes its own.
const HUGE_FUNCTION: usize = 1 << 18;

/// An allocator that keeps its memory from one function to the next. It is `Send` and `Sync`.
#[derive(Default)]
pub struct Allocator {
    validator: Validator,
    cfg: Cfg,
    code: Code,
    frequencies: Frequencies,
    intervals: LiveIntervals,
    algorithms: Algorithms,
    plan: Plan,
    slots: SpillSlots,
    stores: SpillStores,
    solver: Solver,
    stack_maps: StackMaps,
    debug_ranges: DebugRanges,
    schedule: Schedule,
    coalescer: Coalescer,
    pruner: Pruner,
    resolver: Resolver,
    recorder: Recorder,
    checker: Checker,
    result: Allocated,
}

/// Allocates one function. For many, an [`Allocator`] is faster.
pub fn allocate(
    machine: &Machine,
    function: &impl Function,
    options: &Options<'_>,
) -> Result<Allocated, Error> {
    let mut allocator = Allocator::new();
    allocator.allocate(machine, function, options)?;
    Ok(allocator.result)
}

impl Allocator {
    /// An allocator with no memory yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Allocates `function`. The result does not depend on what was allocated before.
    pub fn allocate(
        &mut self,
        machine: &Machine,
        function: &impl Function,
        options: &Options<'_>,
    ) -> Result<&Allocated, Error> {
        if options.validate {
            self.validator.validate(machine, function).map_err(Error::Invalid)?;
        }
        options.cancel.poll()?;
        self.run_stages(machine, function, options)?;
        if options.shrink_wrap && !self.result.saved.is_empty() {
            self.shrink_wrap(machine, function, options)?;
        }
        if function.num_insts() > HUGE_FUNCTION {
            *self = Self { result: std::mem::take(&mut self.result), ..Self::default() };
        }
        if options.check {
            options.cancel.poll()?;
            self.result.check(&mut self.checker, machine, function, options.cancel)?;
        }
        Ok(&self.result)
    }

    /// Fills `result` for a valid function.
    fn run_stages(
        &mut self,
        machine: &Machine,
        function: &impl Function,
        options: &Options<'_>,
    ) -> Result<(), Error> {
        self.cfg.build(function, Forwarding::Skip);
        self.code.build(machine, function, &self.cfg);
        if self.code.needs_lowering {
            return self.allocate_lowered(machine, function, options);
        }
        self.slots.homes = Homes::default();
        let frame = self.plan(machine, function, options)?;
        options.cancel.poll()?;
        self.write(machine, function, options, frame)
    }

    /// Allocates again with the saved registers of `result` as values, and keeps the cheaper result.
    #[cold]
    fn shrink_wrap(
        &mut self,
        machine: &Machine,
        function: &impl Function,
        options: &Options<'_>,
    ) -> Result<(), Error> {
        let wrapped = Wrapped::new(machine, function, &self.result);
        let is_valid = |it: &Wrapped| self.validator.validate(machine, &it.function).is_ok();
        let Some(wrapped) = wrapped.filter(is_valid) else { return Ok(()) };
        let plain = std::mem::take(&mut self.result);
        self.run_stages(machine, &wrapped.function, options)?;
        wrapped.unwrap(function, &mut self.result);
        let overhead = |it: &Allocated| cost::measure(machine, function, &it.allocation).overhead;
        if overhead(&plain) <= overhead(&self.result) {
            self.result = plain;
        }
        Ok(())
    }

    /// Takes the same steps for a rewritten function, and maps the result back.
    #[cold]
    fn allocate_lowered(
        &mut self,
        machine: &Machine,
        function: &impl Function,
        options: &Options<'_>,
    ) -> Result<(), Error> {
        let Self { cfg, code, algorithms, solver, .. } = self;
        // The lowering keeps the client's blocks and edges as they are.
        if cfg.skips_blocks() {
            cfg.build(function, Forwarding::Keep);
            code.build(machine, function, cfg);
        }
        let (input, mut allocation) = (Input { machine, cfg, code }, Allocation::new());
        let unreachable = unreachable::allocate(input, function, solver, &mut allocation)
            .map_err(|_| Error::Unsolved)?;
        allocation.set_frame_size(unreachable.checked_size()?);
        let opens_bundles = matches!(algorithms.get(options.algorithm), Tier::Optimizing(_));
        let lowered = Lowered::new(input, function, solver, opens_bundles)?;
        let sources: Vec<Value> = code.values.values().map(|info| info.source).collect();
        options.cancel.poll()?;

        // The lowered function has no unreachable code, and so may have lost its safepoints.
        let spoils_pointers = code.second_returns_spoil_pointers;
        // A sealed block must stay one, and an edge out of it must not be taken for a closed one.
        let is_open = lowered.pins.sealed.is_empty();
        cfg.build(&lowered.function, if is_open { Forwarding::Skip } else { Forwarding::Keep });
        code.build(machine, &lowered.function, cfg);
        code.second_returns_spoil_pointers = spoils_pointers;
        code.pin(lowered.pins.clone());
        self.slots.homes = lowered.homes.clone();
        let frame = self.plan(machine, &lowered.function, options)?;
        options.cancel.poll()?;
        self.write(machine, &lowered.function, options, frame)?;

        let source = |value: Value| sources[value.index()];
        lowered.raise(machine, function, &source, allocation, options.trace, &mut self.result);
        self.result.frame_align = self.result.frame_align.max(unreachable.align);
        Ok(())
    }

    /// Makes every decision: the registers, the spills, the slots and where the stores go.
    fn plan(
        &mut self,
        machine: &Machine,
        function: &impl Function,
        options: &Options<'_>,
    ) -> Result<Frame, Error> {
        let Self { cfg, code, frequencies, intervals, plan, slots, stores, .. } = self;
        let input = Input { machine, cfg, code };
        plan.reset(code);
        self.recorder.reset(options.trace);

        // `linear` and `backtracking` are optimizing, and `simple` and `greedy` are baseline. For the
        // default's spills, read on in `algorithms/linear/choose.rs`.
        match self.algorithms.get(options.algorithm) {
            Tier::Optimizing(algorithm) => {
                frequencies.estimate(function, cfg, options.size_weight);
                intervals.build(input);
                second_return::isolate(input, intervals, &mut slots.homes);
                options.cancel.poll()?;
                let liveness = &intervals.liveness;
                let analyses = Analyses { machine, cfg, code, frequencies, liveness, intervals };
                algorithm.run(analyses, options.cancel, &mut self.recorder, plan)?;
                let frame = slots.assign(analyses, plan);
                stores.place(analyses, plan, slots);
                Ok(frame)
            }
            #[cfg(any(feature = "simple", feature = "greedy"))]
            Tier::Baseline(algorithm) => {
                if options.coalesce {
                    frequencies.estimate(function, cfg, options.size_weight);
                }
                // The algorithm needs no liveness, but a stack map must not list a dead pointer.
                if code.has_safepoints || code.needs_all_states {
                    intervals.build(input);
                    second_return::isolate(input, intervals, &mut slots.homes);
                }
                options.cancel.poll()?;
                algorithm.run(input, options.cancel, &mut self.recorder, plan)?;
                stores.keep_as_planned(code);
                Ok(slots.assign_conservatively(input, plan))
            }
        }
    }

    /// Turns the plan into the result. From here on it does not matter which algorithm ran.
    fn write(
        &mut self,
        machine: &Machine,
        function: &impl Function,
        options: &Options<'_>,
        frame: Frame,
    ) -> Result<(), Error> {
        let Self { cfg, code, intervals, plan, slots, stores, schedule, result, .. } = self;
        let (input, allocation) = (Input { machine, cfg, code }, &mut result.allocation);
        allocation.clear();
        let unreachable = unreachable::allocate(input, function, &mut self.solver, allocation)
            .map_err(|_| Error::Unsolved)?;
        allocation.set_frame_size(frame.checked_size()?.max(unreachable.checked_size()?));
        schedule.build(input, plan, slots, stores);
        if options.coalesce {
            self.coalescer.run(input, &self.frequencies, stores, plan, schedule);
        }
        let regs = write_locations(input, function.num_insts(), plan, slots, allocation);

        let whereabouts = Whereabouts { machine, code, intervals, plan, slots };
        if code.has_safepoints {
            self.stack_maps.write(whereabouts, stores, allocation)?;
        }
        if code.needs_all_states {
            self.debug_ranges.write(whereabouts, &mut function.labels(), allocation)?;
        }

        // The pruner takes it that a slot keeps its contents, which after a second return is false.
        if options.prune && code.returns_twice.is_empty() {
            self.pruner.run(input, plan, slots, allocation, schedule);
        }
        let written = Written { regs, frame_align: frame.align.max(unreachable.align) };
        let (resolver, trace) = (&mut self.resolver, &mut self.recorder);
        let mut written = write_moves(input, schedule, resolver, written, allocation);
        if !code.returns_twice.is_empty() {
            written =
                second_return::back_up(input, whereabouts, resolver, trace, written, allocation)?;
        }
        result.saved = machine.overlaps_of(written.regs) & machine.regs_of_kind(RegKind::Saved);
        result.frame_align = written.frame_align;
        result.outgoing_size = code.outgoing_size;

        if options.trace {
            schedule.explain(input, plan, slots, stores, &mut self.recorder);
        }
        self.recorder.finish(input, &mut result.trace);
        Ok(())
    }
}

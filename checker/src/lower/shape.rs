//! The rules for an instruction itself, whatever its allocation.

use super::values::Definition;
use super::{Checked, Pass, require};
use crate::program::TypeFacts;
use crate::{CheckError, ErrorKind, Site};
use regproof_lir::limits::MAX_OPERANDS;
use regproof_lir::{Function, Inst, Location, Operand, Policy, RegSet, Role, Safepoint, Value};

/// Where an instruction is in its block.
#[derive(Clone, Copy)]
pub(super) struct Position {
    pub starts_entry: bool,
    pub is_terminator: bool,
}

/// An operand of the current instruction.
#[derive(Clone, Copy, Debug)]
pub(super) struct Item {
    pub operand: Operand,
    pub ty: TypeFacts,
}

impl Item {
    /// The value of an operand that is not a temp.
    #[inline]
    pub fn value(&self) -> Value {
        self.operand.value().unwrap_or_default()
    }
}

/// A set of roles.
#[derive(Clone, Copy, Default)]
pub(super) struct Roles(u32);

impl Roles {
    pub const EARLY_READS: Self = Self::of(&[Role::Input, Role::EarlySnapshot]);
    pub const LATE_READS: Self = Self::of(&[Role::LateInput, Role::Snapshot]);
    pub const EARLY_WRITES: Self = Self::of(&[Role::Temp, Role::EarlyOutput]);
    pub const WRITES: Self = Self::of(&[Role::Temp, Role::EarlyOutput, Role::Output]);

    #[inline]
    const fn of(roles: &[Role]) -> Self {
        let (mut bits, mut at) = (0, 0);
        while at < roles.len() {
            bits |= 1 << roles[at] as u32;
            at += 1;
        }
        Self(bits)
    }

    #[inline]
    pub fn has(self, role: Role) -> bool {
        self.meets(Self::of(&[role]))
    }

    #[inline]
    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

/// What an instruction has, besides the operands in the pass's scratch space.
pub(super) struct Shape {
    pub roles: Roles,
    pub has_copies: bool,
    pub is_constant: bool,
    pub clobbers: RegSet,
    pub safepoint: Safepoint,
}

/// The `definer` of the outputs of `inst`.
#[inline]
pub(super) fn definer(inst: Inst) -> u32 {
    inst.index() as u32 + 1
}

impl<F: Function> Pass<'_, F> {
    /// Reads `inst` from the function, once.
    #[inline]
    pub(super) fn shape(&mut self, inst: Inst, position: Position) -> Checked<Shape> {
        let mut shape = Shape {
            roles: Roles::default(),
            has_copies: false,
            is_constant: self.function.is_constant(inst),
            clobbers: self.function.clobbers(inst),
            safepoint: self.function.safepoint(inst),
        };
        let mut refers_to_inputs = false;
        self.scratch.operands.clear();
        for operand in self.function.operands(inst) {
            let number = self.scratch.operands.len();
            let site = Site::Operand(inst, number as u32);
            require!(number < MAX_OPERANDS, TooLarge, site);
            let ty = match operand.value() {
                Some(value) => self.usable_type(value, site)?,
                None => self.usable_temp_type(operand.temp_type().unwrap_or_default(), site)?,
            };
            let (item, role, policy) = (Item { operand, ty }, operand.role(), operand.policy());
            self.policy_shape(item, position, site)?;
            refers_to_inputs |= matches!(policy, Policy::Tied(_) | Policy::Same(_));
            if role.is_output() {
                let definition = match policy {
                    Policy::Same(_) => Definition::Rename,
                    _ if shape.is_constant => Definition::Constant,
                    _ => Definition::Output,
                };
                shape.has_copies |= definition == Definition::Rename;
                self.defined_once_here(item.value(), definition, definer(inst), site)?;
            }
            shape.roles.0 |= Roles::of(&[role]).0;
            self.scratch.operands.push(item);
        }
        if refers_to_inputs {
            self.input_references(inst)?;
        }
        if shape.roles.has(Role::Recovered) {
            self.recovered_shape(inst)?;
        }
        if shape.safepoint != Safepoint::No {
            self.safepoint_shape(inst)?;
            if position.starts_entry {
                self.arguments_at_safepoint(inst, &shape)?;
            }
        }
        if shape.is_constant {
            self.constant_shape(inst, &shape, position)?;
        }
        self.clobber_shape(inst, shape.clobbers)?;
        Ok(shape)
    }

    #[inline]
    fn policy_shape(&mut self, item: Item, position: Position, site: Site) -> Checked {
        let (machine, role) = (self.machine, item.operand.role());
        let suits = match item.operand.policy() {
            Policy::Reg | Policy::Stack => !role.is_snapshot(),
            Policy::Any => true,
            Policy::Fixed(reg) => {
                !role.is_snapshot() && machine.allocatable(item.ty.class).contains(reg)
            }
            Policy::Subset(set) => !role.is_snapshot() && set.index() < machine.sets().len(),
            Policy::Tied(_) => Roles::WRITES.has(role),
            Policy::Same(_) => role == Role::Output,
            Policy::Arg(offset) => {
                let aligned = self.args.declare(machine, offset, item.ty);
                aligned && role == Role::Output && position.starts_entry
            }
            Policy::Out(offset) => {
                self.outs.declare(machine, offset, item.ty) && role == Role::Input
            }
            _ => false,
        };
        require!(suits, PolicyShape, site, of(item.operand.value()));
        Ok(())
    }

    /// Numbers the inputs, and checks the ties and copies that refer to them.
    fn input_references(&mut self, inst: Inst) -> Checked {
        let (operands, inputs) = (&self.scratch.operands, &mut self.scratch.inputs);
        inputs.clear();
        for (item, number) in operands.iter().zip(0..) {
            if item.operand.role().is_input() {
                inputs.push(number);
            }
        }
        for (item, number) in operands.iter().zip(0..) {
            let site = Site::Operand(inst, number);
            let input = |k| inputs.get(usize::from(k)).map(|&at| operands[at as usize]);
            match item.operand.policy() {
                Policy::Tied(k) => tie_shape(item, input(k), site)?,
                Policy::Same(k) => {
                    let input = copy_shape(item, input(k), site)?;
                    self.scratch.copies.push((item.value(), input, site));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// The position among the operands of input `k`, which a tie or a copy refers to.
    #[inline]
    pub(super) fn input(&self, k: u16) -> usize {
        self.scratch.inputs[usize::from(k)] as usize
    }

    /// Lists the inputs that an output is tied to, each with its location if one is given.
    pub(super) fn find_recoverable(&mut self, locations: &[Location]) {
        self.scratch.recoverable.clear();
        for item in &self.scratch.operands {
            if let (Policy::Tied(k), true) =
                (item.operand.policy(), item.operand.role().is_output())
            {
                let input = self.input(k);
                let at = locations.get(input).copied().unwrap_or_default();
                self.scratch.recoverable.push((self.scratch.operands[input].value(), at));
            }
        }
        self.scratch.recoverable.sort_unstable();
    }

    fn recovered_shape(&mut self, inst: Inst) -> Checked {
        self.find_recoverable(&[]);
        for (item, number) in self.items(Role::Recovered) {
            let tied = self.scratch.recoverable.binary_search(&(item.value(), Location::None));
            require!(tied.is_ok(), RecoveredShape, Site::Operand(inst, number), of(item.value()));
        }
        Ok(())
    }

    fn safepoint_shape(&self, inst: Inst) -> Checked {
        for (item, number) in self.items(Role::EarlyOutput).chain(self.items(Role::Recovered)) {
            require!(
                !item.ty.traced,
                SafepointShape,
                Site::Operand(inst, number),
                of(item.value())
            );
        }
        Ok(())
    }

    /// Part of `safepoint_shape`. An argument is in place before the collector or a slow path runs,
    /// but a stack map cannot list its instruction's outputs.
    fn arguments_at_safepoint(&self, inst: Inst, shape: &Shape) -> Checked {
        for (item, number) in self.items(Role::Output) {
            let needs_listing = match item.operand.policy() {
                Policy::Arg(_) => item.ty.traced,
                // An output in a clobbered register is a call's result, which comes afterwards.
                Policy::Fixed(reg) if !self.machine.overlaps(reg).intersects(shape.clobbers) => {
                    item.ty.traced || shape.safepoint == Safepoint::RootsAndLive
                }
                _ => false,
            };
            require!(
                !needs_listing,
                ArgumentAtSafepoint,
                Site::Operand(inst, number),
                of(item.value())
            );
        }
        Ok(())
    }

    #[inline]
    fn clobber_shape(&self, inst: Inst, clobbers: RegSet) -> Checked {
        require!((clobbers - self.known).is_empty(), ClobberShape, Site::Inst(inst));
        Ok(())
    }

    fn constant_shape(&self, inst: Inst, shape: &Shape, position: Position) -> Checked {
        let one_output = matches!(
            self.scratch.operands[..],
            [item] if item.operand == Operand::output(item.value()) && !item.ty.traced
        );
        let nothing_else = shape.clobbers.is_empty() && shape.safepoint == Safepoint::No;
        let fits = one_output && nothing_else && !position.is_terminator;
        require!(fits, ConstantShape, Site::Inst(inst));
        Ok(())
    }

    /// The current instruction's operands of one role, with their positions.
    pub(super) fn items(&self, role: Role) -> impl Iterator<Item = (&Item, u32)> {
        self.scratch.operands.iter().zip(0..).filter(move |(item, _)| item.operand.role() == role)
    }
}

#[inline]
fn tie_shape(item: &Item, input: Option<Item>, site: Site) -> Checked {
    let suits = input.is_some_and(|input| {
        input.operand.role() == Role::Input
            && input.ty.class == item.ty.class
            && !matches!(input.operand.policy(), Policy::Stack | Policy::Out(_))
    });
    require!(suits, TieShape, site, of(item.operand.value()));
    Ok(())
}

/// Returns the value that is copied.
fn copy_shape(item: &Item, input: Option<Item>, site: Site) -> Checked<Value> {
    let input = input.filter(|input| input.ty.ty == item.ty.ty).map(|input| input.value());
    input.ok_or_else(|| CheckError::new(ErrorKind::CopyShape, site).of(item.value()))
}

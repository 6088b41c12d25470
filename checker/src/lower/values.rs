//! Values: their types, their definitions and their sources.

use super::{Checked, Pass, require};
use crate::program::{TypeFacts, ValueFacts};
use crate::{CheckError, ErrorKind, Site};
use regproof_lir::limits::MAX_VALUES;
use regproof_lir::{Function, Type, Value};

/// What defines a value.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Definition {
    Output,
    Constant,
    /// A phi or a copy.
    Rename,
}

impl<F: Function> Pass<'_, F> {
    /// Looks up each value's type. A value that nothing mentions may have any.
    pub(super) fn values(&mut self) -> Checked {
        let (machine, function, count) = (self.machine, self.function, self.function.num_values());
        require!(count <= MAX_VALUES, TooLarge, Site::Function);
        let types = &mut self.scratch.types;
        types.clear();
        types.extend(machine.types().map(|ty| {
            let class = machine.type_class(ty);
            let size =
                if machine.allocatable(class).is_empty() { 0 } else { machine.type_size(ty) };
            TypeFacts { ty, size, class, traced: machine.trace(ty).is_some() }
        }));
        self.program.widest = types.iter().map(|ty| ty.size).max().unwrap_or(0);
        self.program.has_traced = types.iter().any(|ty| ty.traced);
        self.program.values.extend((0..count as u32).map(|value| {
            let ty = types.get(function.value_type(Value::new(value)).index());
            ValueFacts { ty: ty.copied().unwrap_or_default(), ..ValueFacts::default() }
        }));
        Ok(())
    }

    #[inline]
    pub(super) fn usable_type(&self, value: Value, site: Site) -> Checked<TypeFacts> {
        let Some(facts) = self.program.values.get(value.index()) else {
            return Err(CheckError::new(ErrorKind::UnknownValue, site));
        };
        require!(facts.ty.size != 0, UnusableType, site, of(value));
        Ok(facts.ty)
    }

    pub(super) fn usable_temp_type(&self, ty: Type, site: Site) -> Checked<TypeFacts> {
        let facts = self.scratch.types.get(ty.index()).copied().unwrap_or_default();
        require!(facts.size != 0, UnusableType, site);
        Ok(facts)
    }

    /// Records a definition of `value`, a known one. `definer` is not 0, and is the same for the
    /// outputs of one instruction or the phis of one block, and for no others.
    #[inline]
    pub(super) fn defined_once_here(
        &mut self,
        value: Value,
        definition: Definition,
        definer: u32,
        site: Site,
    ) -> Checked {
        let facts = &mut self.program.values[value.index()];
        facts.constant |= definition == Definition::Constant;
        facts.renamed |= definition == Definition::Rename;
        if facts.definer != 0 {
            require!(facts.definer != definer, DefinedTwice, site, of(value));
            require!(!facts.constant, ConstantRedefined, site, of(value));
            facts.reassigned = true;
            self.program.redefines = true;
        }
        facts.definer = definer;
        Ok(())
    }

    /// Finds each value's source. A value with several definitions is its own.
    pub(super) fn copy_chain(&mut self) -> Checked {
        let (copies, values) = (&self.scratch.copies, &self.program.values);
        if copies.is_empty() {
            return Ok(());
        }
        let sources = &mut self.program.sources;
        sources.extend((0..values.len() as u32).map(Value::new));
        for &(output, input, site) in copies {
            if !values[output.index()].reassigned {
                require!(output != input, CopyCycle, site, of(output));
                sources[output.index()] = input;
            }
        }
        for &(output, _, site) in copies {
            let chain = core::iter::successors(Some(output), |link| Some(sources[link.index()]));
            let end = chain.take(copies.len() + 1).find(|&link| sources[link.index()] == link);
            let Some(source) = end else {
                return Err(CheckError::new(ErrorKind::CopyCycle, site).of(output));
            };
            let mut link = output;
            while link != source {
                link = core::mem::replace(&mut sources[link.index()], source);
            }
        }
        Ok(())
    }
}

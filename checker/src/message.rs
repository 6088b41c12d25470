//! Errors in words.

use crate::{CheckError, Site, Step};
use alloc::{format, string::String};
use core::fmt;
use regproof_lir::{Location, Machine, Names, Place, Point};

/// A longer path is shown as its two ends.
const PATH_STEPS_SHOWN: usize = 16;

/// A move on an edge becomes that edge, and a label's read its whole range.
impl From<Site> for Place {
    fn from(site: Site) -> Self {
        match site {
            Site::Function => Self::Function,
            Site::Block(block) => Self::Block(block),
            Site::Phi(block, phi) => Self::Phi(block, phi),
            Site::Edge(block, edge) | Site::Move(Point::Edge(block, edge), _) => {
                Self::Edge(block, edge)
            }
            Site::Inst(inst) => Self::Inst(inst),
            Site::Operand(inst, operand) => Self::Operand(inst, operand),
            Site::Move(Point::Before(inst), step) => Self::Move(inst, step),
            Site::Move(..) => Self::Function,
            Site::Root(inst, root) => Self::Root(inst, root),
            Site::Label(range, _) => Self::LabelRange(range),
        }
    }
}

impl Site {
    /// The site in words, such as `operand 1 of i7`.
    pub fn describe(self, names: &(impl Names + ?Sized)) -> String {
        let place = Place::from(self).describe(names);
        match self {
            Self::Move(Point::Edge(..), step) => format!("move {step} on {place}"),
            Self::Label(_, inst) => format!("{place} at {}", names.inst_name(inst)),
            _ => place,
        }
    }
}

impl CheckError {
    /// The error in a host's own names: one line, and for a fault of data flow a further line for
    /// each step to the read. Without this, the error prints with indices for names.
    pub fn display<'a>(
        &'a self,
        machine: &'a Machine,
        names: &'a (impl Names + ?Sized),
    ) -> impl fmt::Display + 'a {
        fmt::from_fn(move |f| self.write(f, names, |at| names.location_name(machine, at)))
    }

    fn write(
        &self,
        f: &mut fmt::Formatter<'_>,
        names: &(impl Names + ?Sized),
        location: impl Fn(Location) -> String,
    ) -> fmt::Result {
        let held = |step: &Step| {
            format!("{} in {}", names.value_name(step.value), location(step.location))
        };
        let (site, description) = (self.site().describe(names), self.kind().description());
        let value = self.value().map(|value| names.value_name(value));
        let subject = match (value, self.location().map(&location)) {
            (Some(value), Some(at)) => format!(" ({value} in {at})"),
            (Some(one), None) | (None, Some(one)) => format!(" ({one})"),
            (None, None) => String::new(),
        };
        let Some(read) = self.read() else {
            let prefix = if self.is_malformed_function() { "malformed function: " } else { "" };
            write!(f, "{prefix}{site}{subject}: {description}")?;
            return self
                .other()
                .map_or(Ok(()), |other| write!(f, "; see {}", other.describe(names)));
        };
        let reader = read.site.describe(names);
        write!(f, "{reader} does not find {}: at {site}{subject}, {description}", held(&read))?;
        let hidden = self.path().len().saturating_sub(PATH_STEPS_SHOWN);
        for (number, step) in self.path().iter().enumerate() {
            match number.checked_sub(PATH_STEPS_SHOWN / 2).filter(|&past| past < hidden) {
                None => write!(f, "\n  through {}: {}", step.site.describe(names), held(step))?,
                Some(0) => write!(f, "\n  through {hidden} more")?,
                Some(_) => {}
            }
        }
        Ok(())
    }
}

impl fmt::Display for CheckError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let no_registers = regproof_lir::MachineBuilder::new("").finish();
        self.display(&no_registers, &()).fmt(f)
    }
}

impl core::error::Error for CheckError {}

//! `regproof alloc --emit asm`.

use crate::explain;
use crate::job::Job;
use crate::programs::{Findings, groups};
use crate::session::File;
use regproof_core::Options;
use regproof_exec::program::Code;
use regproof_lir::isa;

/// The disassembly of each executable function of a file.
pub struct Assembly {
    pub findings: Findings,
}

impl Assembly {
    pub fn new(file: &File<'_>, options: Options<'_>) -> Self {
        let mut findings = Findings::default();
        for mut group in groups(file, options, false, &mut findings) {
            group.with_program(file, &mut findings, |group, program, findings| {
                let code = Code::emit(program, &group.allocations())?;
                for (member, &(index, _)) in group.members.iter().enumerate() {
                    findings.of(index).text = code.listing(member);
                }
                Ok(())
            });
        }
        Self { findings }
    }

    /// That of the job's function. There is none if it needs a function that is at fault.
    pub fn of(&self, job: &mut Job<'_>) -> Option<String> {
        if !isa::is_executable(&job.unit.body) {
            let cause = "it has opaque instructions, which have no machine code";
            let diagnostic = explain::bad_function(job.source, &job.unit, cause);
            return job.record.fail(diagnostic.help("`--emit asm` is for executable functions"));
        }
        self.findings.add_to(job).filter(|text| !text.is_empty())
    }
}

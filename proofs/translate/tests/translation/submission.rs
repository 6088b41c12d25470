//! All that the kernel is given.

use crate::kernel::certificate::{Certificate, Plan};
use crate::kernel::{Kernel, input::Input};
use crate::{import, search::Search};
use regproof_lir::{Allocation, Body, Machine};

#[derive(Debug)]
pub struct Submission {
    pub input: Input,
    pub plan: Plan,
    pub certificate: Certificate,
}

impl Submission {
    /// One for each byte order that the machine may have. The plan and the certificate are the search's,
    /// as far as it gets.
    pub fn all(machine: &Machine, body: &Body, allocation: &Allocation) -> Vec<Self> {
        let submit = |&is_big_endian: &bool| {
            let (mut input, mut kernel) = (Input::default(), Kernel::default());
            let mut search = Search::default();
            import::machine(machine, &mut input.machine).unwrap();
            input.machine.is_big_endian = is_big_endian;
            import::function(body, allocation, &mut input).unwrap();
            if kernel.well_formed(&input).is_ok() {
                search.plan(&input, kernel.definitions());
                if kernel.lower(&input, &search.plan).is_ok() {
                    search.certify(kernel.program(), &|| false).ok();
                }
            }
            Self { input, plan: search.plan, certificate: search.certificate }
        };
        import::byte_orders(machine).iter().map(submit).collect()
    }
}

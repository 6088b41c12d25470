//! An allocator in Rust as a command for `regproof fuzz --protocol json-lines`. This one is regproof's.

use regproof_core::{Allocator, Options};
use regproof_fuzz::{Answer, Fault, serve};
use regproof_lir::{Body, Machine};

fn main() -> std::io::Result<()> {
    let mut allocator = Allocator::new();
    serve(move |machine: &Machine, body: &Body| {
        let allocated =
            allocator.allocate(machine, body, &Options::new()).map_err(Fault::refusal)?;
        Ok(Answer::new(allocated.allocation.clone()))
    })
}

//! One of regalloc2's allocators as a command for `regproof fuzz --protocol json-lines`.

use regalloc2::Algorithm;
use regproof_regalloc2::fuzz::Regalloc2;
use std::{env, io};

fn main() -> io::Result<()> {
    let algorithm = match env::args().nth(1).as_deref() {
        Some("ion") => Algorithm::Ion,
        Some("fastalloc") => Algorithm::Fastalloc,
        _ => return Err(io::Error::other("usage: serve_regalloc2 ion|fastalloc")),
    };
    regproof_fuzz::serve(Regalloc2::new(algorithm))
}

//! The calls that the plugin makes. A session belongs to one code generator, and so to one thread at a time.
#![allow(unsafe_code, reason = "this is the boundary with the plugin")]

use crate::Session;
use crate::messages::{Answer, List, Request};
use regproof_core::Algorithm;
use regproof_llvm::Inspector;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// `settings` is the fingerprint of the plugin's sources, a space, and the algorithm. There is no session if
/// this library was built with other sources, whose messages may have another layout.
#[unsafe(no_mangle)]
extern "C" fn regproof_llvm_open(settings: &List<u8>) -> Option<Box<Session>> {
    let (fingerprint, name) = str::from_utf8(settings).ok()?.split_once(' ')?;
    let algorithm = Algorithm::from_name(name)?;
    (fingerprint == regproof_llvm::fingerprint())
        .then(|| Box::new(Session { algorithm, ..Session::default() }))
}

#[unsafe(no_mangle)]
extern "C" fn regproof_llvm_close(_session: Option<Box<Session>>) {}

/// Fills `answer` and returns no text, or else says why not. Both last until the session's next call.
#[unsafe(no_mangle)]
extern "C" fn regproof_llvm_allocate(
    session: &mut Session,
    request: &Request,
    answer: &mut MaybeUninit<Answer>,
) -> List<u8> {
    let result =
        catch_unwind(AssertUnwindSafe(|| session.allocate(request))).unwrap_or_else(|_| {
            let inspector = std::mem::take(&mut session.inspector);
            *session = Session { algorithm: session.algorithm, inspector, ..Session::default() };
            Err("the allocator panicked, which is a bug in regproof".into())
        });
    session.refusal = result.map(|it| answer.write(it)).err().unwrap_or_default();
    List::of(session.refusal.as_bytes())
}

/// Judges the round that ends `records`, which are as the plugin writes them to its file.
#[unsafe(no_mangle)]
extern "C" fn regproof_llvm_inspect(session: &mut Session, records: &List<u8>) -> Finding {
    let inspector: &mut Inspector = &mut session.inspector;
    match catch_unwind(AssertUnwindSafe(|| inspector.judge(records))) {
        Ok(regproof_llvm::Verdict::Accepted) => Finding::Accepted,
        Ok(regproof_llvm::Verdict::Wrong(_)) => Finding::Wrong,
        Ok(regproof_llvm::Verdict::Unchecked(_)) | Err(_) => Finding::Unchecked,
    }
}

#[repr(u8)]
enum Finding {
    Accepted,
    Wrong,
    Unchecked,
}

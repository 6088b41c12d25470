//! What a caller can ask for, and what it is told.

use crate::{function, run};
use regproof_core::{Algorithm, Allocator, Error, Options, allocate};
use regproof_lir::Reg;
use std::sync::atomic::{AtomicUsize, Ordering};

const ACROSS_A_CALL: &str = r#"b0:
  v0:int, v1:float = "entry"
  "call" clobbers(volatile)
  "exit" v0, v1"#;

#[test]
fn the_prologue_learns_the_frame_and_its_alignment() {
    let result = run(ACROSS_A_CALL).result;
    assert_eq!(result.frame_align, 16);
    assert_eq!(result.allocation.frame_size(), if result.saved.is_empty() { 24 } else { 16 });
}

#[test]
fn saved_registers_count_when_written_or_clobbered() {
    let saved =
        |line: &str| Vec::from_iter(run(&format!("b0:\n{line}\n\"exit\"")).result.saved.iter());
    assert_eq!(saved("v0:int = \"op\""), []);
    for line in [
        "v0:int(r3) = \"op\"",
        "\"op\" temps(int(r3))",
        "\"op\" clobbers(all)",
        "v0:int = \"op\"\n\"op\" v0(r3)",
    ] {
        assert_eq!(saved(line), [Reg::new(3)], "{line}");
    }
}

#[test]
fn the_outgoing_area_ends_with_its_last_slot() {
    let outcome = run("b0:\nv0:int = \"op\"\n\"call\" v0(out[0]), v0(out[24])\n\"exit\"");
    assert_eq!(outcome.result.outgoing_size, 32);
}

#[test]
fn an_invalid_function_is_an_error() {
    let unit = function("b0:\nv0:int(r0), v1:int(r0) = \"op\"\n\"exit\"");
    let result = |options| allocate(&unit.machine, &unit.body, &options);
    assert!(matches!(result(Options::new()), Err(Error::Invalid(_))));
    assert!(matches!(result(Options::new().validate(false)), Err(Error::Unsolved)));
}

#[test]
fn the_result_is_checked_unless_that_is_turned_off() {
    // Validation would refuse this tie across classes. Past it, only the checker stands.
    let unit = function("b0:\nv0:int = \"op\"\nv1:float(tied 0) = \"op\" v0\n\"exit\"");
    let options = Options::new().validate(false);
    assert!(matches!(allocate(&unit.machine, &unit.body, &options), Err(Error::Rejected(_))));
    assert!(allocate(&unit.machine, &unit.body, &options.check(false)).is_ok());
}

#[test]
fn a_reused_allocator_gives_the_same_result_wherever_it_was_cancelled() {
    let long = function(&format!(
        "b0:\nv0:int = \"op\"\n{}\"exit\"",
        "\"op\" v0 clobbers(all)\n".repeat(10_000)
    ));
    let short = function(ACROSS_A_CALL);
    for &algorithm in Algorithm::ALL {
        let options = Options::new().algorithm(algorithm);
        let expected = allocate(&short.machine, &short.body, &options).unwrap();
        let mut allocator = Allocator::new();
        let cancellations = (0..).take_while(|&patience| {
            let asked = AtomicUsize::new(0);
            let cancel = || asked.fetch_add(1, Ordering::Relaxed) == patience;
            let error =
                allocator.allocate(&long.machine, &long.body, &options.cancel(&cancel)).err();
            assert!(matches!(error, None | Some(Error::Cancelled)));
            assert_eq!(
                *allocator.allocate(&short.machine, &short.body, &options).unwrap(),
                expected
            );
            error.is_some()
        });
        // Four times between the stages, and twice on the way through the instructions.
        assert!(cancellations.count() >= 6, "{algorithm:?}");
    }
}

#[test]
fn an_allocator_can_be_shared_between_threads() {
    let (unit, mut allocator) = (function(ACROSS_A_CALL), Allocator::new());
    fn shared(value: &mut (impl Send + Sync)) -> &mut (impl Send + Sync) {
        value
    }
    shared(&mut allocator);
    let job = || allocator.allocate(&unit.machine, &unit.body, &Options::new()).is_ok();
    assert!(std::thread::scope(|scope| scope.spawn(job).join().unwrap()));
}

#[test]
fn algorithms_are_found_by_name() {
    assert!(Algorithm::ALL.iter().all(|&known| Algorithm::from_name(known.name()) == Some(known)));
    assert_eq!(Algorithm::from_name("quadratic"), None);
}

/// Each algorithm makes the constant in its slot once for each use.
#[test]
fn no_algorithm_prunes_unless_asked() {
    let unit =
        function("b0:\nv0:int = \"seven\" constant\n\"op\" v0(stack)\n\"op\" v0(stack)\n\"exit\"");
    for &algorithm in Algorithm::ALL {
        let stores = |options: Options<'_>| {
            let result =
                allocate(&unit.machine, &unit.body, &options.algorithm(algorithm)).unwrap();
            regproof_core::cost::measure(&unit.machine, &unit.body, &result.allocation).stores
        };
        let counts = [stores(Options::new()), stores(Options::new().prune(true))];
        assert_eq!(counts, [2, 1], "{algorithm:?}");
    }
}

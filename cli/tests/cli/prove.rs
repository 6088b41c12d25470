//! `regproof prove`, with and without Z3.

#[cfg(not(feature = "z3"))]
#[test]
fn without_z3_it_says_how_to_get_it() {
    let outcome = crate::regproof(&["prove", "examples/sum.lir"], "").exits(2);
    assert!(outcome.stderr.contains("--features z3"), "{}", outcome.stderr);
}

#[cfg(feature = "z3")]
mod with_z3 {
    use crate::{files_in, regproof, root};
    use serde_json::Value;

    const RARE: &str = "examples/wrong/rare.lir";

    fn proved(arguments: &[&str], input: &str, status: i32) -> Value {
        regproof(&[&["prove", "--json"], arguments].concat(), input)
            .exits(status)
            .objects()
            .remove(0)
    }

    #[test]
    fn it_accepts_our_allocation_and_states_the_bound() {
        let outcome = regproof(&["prove", "examples/sum.lir", "--unroll", "7"], "").exits(0);
        assert!(outcome.stdout.contains("loop back at most 7 times"), "{}", outcome.stdout);
    }

    #[test]
    fn it_refutes_every_wrong_example() {
        for file in files_in(&root().join("examples/wrong"), ".lir") {
            let object = proved(&[&file], "", 1);
            assert_eq!(object["verdict"], "differs", "{file}");
            assert_eq!(object["errors"][0]["rule"], "symbolic", "{file}");
        }
    }

    #[test]
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    fn its_arguments_reproduce_a_rare_difference_natively() {
        let native = |arguments: &[&str]| {
            let run = regproof(&[&["run", "--json"], arguments].concat(), "");
            let runs = run.objects().remove(0)["call"]["runs"].take();
            assert_eq!(runs[0]["executor"], "native");
            runs[0]["difference"].clone()
        };
        for usual in ["--args=0,0", "--args=1,2", "--args=-1,6"] {
            assert_eq!(native(&[RARE, "--no-check", usual]), Value::Null);
        }
        let witness = proved(&[RARE], "", 1)["witness"].take();
        let first: i32 = witness["arguments"][0].as_str().unwrap().parse().unwrap();
        assert_eq!(first.wrapping_mul(1_000_003), 1);

        let stderr = regproof(&["prove", RARE], "").exits(1).stderr;
        let command = stderr.lines().find_map(|line| line.split_once("regproof run ")).unwrap().1;
        let difference = native(&command.split(' ').collect::<Vec<_>>());
        assert!(difference.is_string());
        assert_eq!(difference, witness["difference"]);
    }

    #[test]
    fn a_broken_policy_fails_even_if_every_read_finds_its_value() {
        let source =
            "function f for x64 frame 8 {\nb0:\n  v0:i64@[0] = \"def\"\n  \"return\" v0@[0]\n}";
        let object = proved(&["-"], source, 1);
        assert_eq!((&object["verdict"], &object["ok"]), (&"agrees".into(), &false.into()));
        proved(&["-", "--no-check"], source, 0);
    }

    #[test]
    fn a_question_that_is_too_hard_is_unknown() {
        // The read is wrong only where the product of two 32-bit numbers is this 63-bit prime, and
        // Z3 has to try the factors to see that it never is.
        let source = "function f for x64 frame 0 {
            b0:
              v0:i32@rdi, v1:i32@rsi = entry
              v2:i64@rdi = zext32 v0@rdi
              v3:i64@rsi = zext32 v1@rsi
              v4:i64@rdi = mul v2@rdi, v3@rsi
              v5:i64@rcx = const 0x5bd1e9955bd1e9ad
              guard.eq v4@rdi, v5@rcx
              return v3@rax
            }";
        let object = proved(&["-", "--timeout", "1"], source, 2);
        assert_eq!(object["verdict"], "unknown");
        assert!(object["errors"][0]["message"].as_str().unwrap().contains("time limit"));
    }
}

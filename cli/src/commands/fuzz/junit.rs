//! A run as a JUnit report.
//!
//! Each finding is a failing test. Each kind of fault that did not occur is a passing one, unless
//! the run left work undone: then those are skipped, and the reason is a test in error.

use quick_junit::{
    NonSuccessKind, Property, Report, TestCase, TestCaseStatus, TestSuite, XmlString,
};
use regproof_fuzz::{FaultKind, Finding, Summary};

/// `replays` has the command that replays each finding, where there is one. `errors` say why some
/// of the work was not done.
pub fn report(summary: &Summary, replays: &[Option<String>], errors: &[String]) -> String {
    let Summary { findings, census, allocator, seed, elapsed, .. } = summary;
    let mut suite = TestSuite::new("regproof fuzz");
    suite.set_time(*elapsed).add_property(Property::new("cases", census.cases().to_string()));
    suite.add_property(Property::new("declined", summary.declined.census.cases().to_string()));
    suite.add_property(Property::new("allocator", legal(allocator)));
    suite.add_properties(seed.map(|seed| Property::new("seed", seed.to_string())));
    for (finding, replay) in findings.iter().zip(replays) {
        suite.add_test_case(failure(finding, replay.as_deref()));
    }
    if let Some(first) = errors.first() {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_message(legal(first)).set_description(legal(&errors.join("\n")));
        suite.add_test_case(test("incomplete", status));
    }
    for &kind in FaultKind::ALL {
        if findings.iter().all(|found| found.fault.kind != kind) {
            let status = if errors.is_empty() {
                TestCaseStatus::success()
            } else {
                TestCaseStatus::skipped()
            };
            suite.add_test_case(test(kind.name(), status));
        }
    }
    let mut report = Report::unnamed();
    report.add_test_suite(suite).to_string().expect("writing to a string cannot fail")
}

fn failure(finding: &Finding, replay: Option<&str>) -> TestCase {
    let (fault, case) = (&finding.fault, finding.cases());
    let replay = replay.map_or(String::new(), |replay| format!("Replay it with: {replay}\n\n"));
    let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
    status.set_type(fault.kind.name());
    status.set_message(legal(fault.diagnosis.lines().next().unwrap_or_default()));
    status.set_description(legal(&format!("{fault}\n\n{replay}{case}")));
    test(&format!("{}: {}", fault.kind.name(), fault.signature), status)
}

fn test(name: &str, status: TestCaseStatus) -> TestCase {
    let mut test = TestCase::new(legal(name), status);
    test.set_classname("regproof.fuzz");
    test
}

/// `text` with a replacement for each character that XML cannot have. Left to itself, the library
/// lets two of them through, and drops whatever follows an unfinished escape sequence.
fn legal(text: &str) -> XmlString {
    let is_illegal =
        |c: char| c.is_control() && c != '\n' && c != '\t' || matches!(c, '\u{fffe}' | '\u{ffff}');
    XmlString::new(text.replace(is_illegal, "\u{fffd}").replace('\t', " "))
}

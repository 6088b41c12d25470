//! A campaign as a JUnit report: a failing test for each finding, and a passing one for each kind
//! of fault that did not occur. Those are skipped if no case was judged.

use regproof_fuzz::{FaultKind, Finding, Summary};

/// `replays` has the command that replays each finding, where there is one.
pub fn report(summary: &Summary, replays: &[Option<String>]) -> String {
    let findings = &summary.findings;
    let absent = FaultKind::ALL
        .iter()
        .filter(|&&kind| findings.iter().all(|found| found.fault.kind != kind));
    let end = if summary.census.cases() == 0 { "><skipped/></testcase>" } else { "/>" };
    let passing = absent.map(|kind| {
        format!(r#"    <testcase classname="regproof.fuzz" name="{}"{end}"#, kind.name())
    });
    let failing =
        findings.iter().zip(replays).map(|(finding, replay)| failure(finding, replay.as_deref()));
    let tests: Vec<String> = failing.chain(passing).collect();
    let (count, failures, seconds) = (tests.len(), findings.len(), summary.elapsed.as_secs_f64());
    let (cases, tests) = (summary.census.cases(), tests.join("\n"));
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="regproof fuzz" tests="{count}" failures="{failures}" errors="0" time="{seconds:.3}">
    <properties><property name="cases" value="{cases}"/></properties>
{tests}
  </testsuite>
</testsuites>
"#
    )
}

fn failure(finding: &Finding, replay: Option<&str>) -> String {
    let Finding { fault, case, .. } = finding;
    let replay = replay.map_or(String::new(), |replay| format!("Replay it with: {replay}\n\n"));
    let details = escaped(&format!("{fault}\n\n{replay}{case}"));
    let message = escaped(fault.diagnosis.lines().next().unwrap_or_default());
    let (kind, name) = (fault.kind.name(), escaped(&fault.signature));
    format!(
        r#"    <testcase classname="regproof.fuzz" name="{kind}: {name}">
      <failure type="{kind}" message="{message}">{details}</failure>
    </testcase>"#
    )
}

/// `text` as XML, which has no way to write most control characters.
fn escaped(text: &str) -> String {
    let is_illegal =
        |c: char| c.is_control() && c != '\n' && c != '\t' || matches!(c, '\u{fffe}' | '\u{ffff}');
    let text = text.replace(is_illegal, "\u{fffd}").replace('&', "&amp;");
    text.replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

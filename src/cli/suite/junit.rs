//! The JUnit XML report that CI services read.

use std::time::Duration;

use super::Verdict;
use crate::terminal::printable;

pub(super) fn report(verdicts: &[Verdict], time: Duration) -> String {
    let failed = verdicts.iter().filter(|verdict| !verdict.failures.is_empty()).count();
    let counts =
        format!(r#"tests="{}" failures="{failed}" errors="0" time="{:.3}""#, verdicts.len(), time.as_secs_f64());
    let cases: String = verdicts.iter().map(test_case).collect();
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {counts}>\n  <testsuite name=\"combdb\" {counts}>\n\
         {cases}  </testsuite>\n</testsuites>\n"
    )
}

fn test_case(verdict: &Verdict) -> String {
    let name = escape(&verdict.path.to_string_lossy());
    let start = format!(r#"    <testcase classname="combdb" name="{name}" time="{:.3}""#, verdict.time.as_secs_f64());
    let details = escape(&verdict.failures.join("\n\n"));
    match details.lines().next() {
        Some(message) => {
            format!("{start}>\n      <failure message=\"{message}\">{details}</failure>\n    </testcase>\n")
        }
        None => format!("{start}/>\n"),
    }
}

/// XML has no way to hold most control characters, nor U+FFFE and U+FFFF.
fn escape(text: &str) -> String {
    let text = printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

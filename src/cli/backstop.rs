//! Holds work to its limits where the work does not look at them itself, and survives its panics.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use crossbeam_channel::{RecvTimeoutError, bounded};
use serde::{Deserialize, Serialize};

use super::report::{Report, Verdict};
use super::reporter::{Outcome, Reporter};
use crate::diagnostic::{Code, Diagnostic};
use crate::lts::{Limit, Limits, resident_bytes};
use crate::scratch::abandon;
use crate::source::Sources;

const TICK: Duration = Duration::from_millis(50);
/// Work that stops itself gives the better report, so it gets this long to do that.
const GRACE: Duration = Duration::from_secs(1);
const SPARE_BYTES: u64 = 48 << 20;

/// Why some work gave no result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Mishap {
    Time,
    Memory,
    Crash(String),
}

impl Mishap {
    pub fn outcome(&self, mut report: Report) -> Outcome {
        let sources = Sources::default();
        let limit = match self {
            Mishap::Time => Limit::Time,
            Mishap::Memory => Limit::Memory,
            Mishap::Crash(cause) => {
                let message = format!("statelift failed on {}: {cause}", report.input);
                let error = Diagnostic::error(Code::Internal, message)
                    .help("this is a fault in statelift; please report it, with the input");
                return report.finish(&sources, Err(error.into()));
            }
        };
        report.conclude(&sources, "stopped before it had a result", &[], &[limit.into()]);
        report.outcome(&sources)
    }
}

/// Work cannot be stopped from outside, so past a limit this calls `leave`, and ends the process
/// with the verdict that it gives.
pub fn guard<T>(
    limits: Limits,
    leave: &(dyn Fn(Mishap) -> Verdict + Sync),
    work: impl FnOnce(Limits) -> T,
) -> Result<T, Mishap> {
    let watched = Limits { progress: None, ..limits.clone() };
    let (running, finished) = bounded::<()>(0);
    let result = std::thread::scope(|scope| {
        scope.spawn(move || {
            let started = Instant::now();
            while finished.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                if let Some(mishap) = overrun(&watched, started) {
                    let status = leave(mishap).exit_status();
                    abandon(|| std::process::exit(status.into()));
                }
            }
        });
        let _running = running;
        catch_unwind(AssertUnwindSafe(|| work(limits)))
    });
    result.map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        Mishap::Crash(text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic").into())
    })
}

/// Removes the temporary folders before Ctrl-C or a request to stop takes its usual course.
#[cfg(unix)]
pub fn tidy_on_signal() {
    use signal_hook::consts::{SIGINT, SIGTERM};
    if let Ok(mut signals) = signal_hook::iterator::Signals::new([SIGINT, SIGTERM]) {
        std::thread::spawn(move || {
            for signal in &mut signals {
                abandon(|| signal_hook::low_level::emulate_default_handler(signal)).ok();
            }
        });
    }
}

fn overrun(limits: &Limits, started: Instant) -> Option<Mishap> {
    let is_late = |deadline: Instant| deadline.elapsed() > GRACE + (deadline - started) / 20;
    if limits.deadline.is_some_and(is_late) {
        return Some(Mishap::Time);
    }
    let memory = limits.memory_bytes();
    (resident_bytes()? > memory.saturating_add(memory / 8 + SPARE_BYTES)).then_some(Mishap::Memory)
}

/// Does all of a command's work in this process, and reports it.
pub fn alone(
    input: &std::path::Path,
    limits: Limits,
    reporter: Reporter,
    work: impl FnOnce(Limits) -> Vec<Outcome>,
) -> Verdict {
    let about = || Report { input: input.display().to_string(), ..Report::default() };
    let leave = |mishap: Mishap| reporter.clone().only(mishap.outcome(about()));
    match guard(limits, &leave, work) {
        Ok(outcomes) => {
            let mut reporter = reporter;
            outcomes.into_iter().for_each(|outcome| reporter.add(outcome));
            reporter.finish()
        }
        Err(mishap) => leave(mishap),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_error_about_the_input() {
        let mishap =
            guard(Limits::default(), &|_| Verdict::Error, |_| panic!("out of {}", "range"));
        let report = Report { input: "a.vdmsl".into(), ..Report::default() };
        let outcome = Result::<(), _>::unwrap_err(mishap).outcome(report);
        assert_eq!(outcome.verdict, Verdict::Error);
        assert!(outcome.json.contains("statelift failed on a.vdmsl: out of range"));
    }
}

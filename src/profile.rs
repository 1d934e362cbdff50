//! Time by kernel, for `hloc bench --profile`.
//!
//! Each call that the entry function makes is put between two calls to a clock in this process, so the code can run
//! only here. Kernels that were inlined count towards the entry function itself.

use std::cell::RefCell;
use std::collections::HashSet;
use std::time::{Duration, Instant};

use hloc_dialects::error::Position;
use hloc_dialects::ir::{Attr, Op, Type};
use hloc_dialects::ops::Builder;
use serde::Serialize;

const ENTRY: &str = "(loops and inlined kernels)";

/// One kernel, as called from one source line.
#[derive(Clone, Serialize)]
pub struct Site {
    pub kernel: String,
    /// `file:line` in the module, then in the program that it was exported from.
    pub sources: Vec<String>,
    /// In one run.
    pub calls: f64,
    pub seconds: f64,
    /// The time of its fastest call, which other programs disturb least.
    pub min: f64,
}

struct Clock {
    last: Instant,
    totals: Vec<Total>,
}

#[derive(Clone, Copy)]
struct Total {
    calls: u64,
    time: Duration,
    min: Duration,
}

thread_local! {
    static CLOCK: RefCell<Clock> = RefCell::new(Clock { last: Instant::now(), totals: Vec::new() });
}

/// Charges the time since the last tick to `site`.
extern "C" fn tick(site: u32) {
    CLOCK.with_borrow_mut(|clock| {
        let now = Instant::now();
        if let Some(total) = clock.totals.get_mut(site as usize) {
            let time = now - clock.last;
            *total = Total { calls: total.calls + 1, time: total.time + time, min: total.min.min(time) };
        }
        clock.last = now;
    });
}

/// Adds the ticks to a module of the `llvm` dialect. The first site is the entry function.
pub fn instrument(module: Op) -> Vec<Site> {
    let site = |kernel: &str, sources| Site { kernel: kernel.to_owned(), sources, calls: 0.0, seconds: 0.0, min: 0.0 };
    let mut sites = vec![site(ENTRY, Vec::new())];
    let functions = module.body().ops();
    // A long entry function calls its own parts.
    let is_entry = |op: &&Op| op.symbol_name() == "hloc_entry" || op.symbol_name().starts_with("part.");
    let is_transparent = |op: &&Op| is_entry(op) || op.attr("always_inline").is_some();
    let transparent: HashSet<&str> = functions.iter().filter(is_transparent).map(|op| op.symbol_name()).collect();
    for op in functions.iter().filter(is_entry).flat_map(|entry| entry.walk()) {
        if op.name() == "llvm.return" {
            emit_tick(&Builder::before(op), 0);
        }
        let Some(kernel) = op.attr("callee").and_then(Attr::as_symbol).filter(|name| !transparent.contains(name))
        else {
            continue;
        };
        let mut positions = op.loc().positions();
        positions.dedup_by(|later, earlier| later.file == earlier.file);
        positions.truncate(if positions.first().is_some_and(Position::is_in_python) { 1 } else { 2 });
        let sources: Vec<String> = positions.iter().map(|at| format!("{}:{}", at.file, at.line)).collect();
        let known = sites.iter().position(|site| site.kernel == kernel && site.sources == sources);
        emit_tick(&Builder::before(op), 0);
        emit_tick(&Builder::after(op), known.unwrap_or(sites.len()));
        sites.extend(known.is_none().then(|| site(kernel, sources)));
    }
    sites
}

fn emit_tick(b: &Builder, site: usize) {
    let constant = |value: Attr| b.op("llvm.mlir.constant", &[], &[value.ty()], &[("value", value)], &[]).result(0);
    let address = constant(Attr::int(tick as *const () as i64));
    let function = b.op("llvm.inttoptr", &[address], &[Type::pointer()], &[], &[]).result(0);
    let attrs = [("operandSegmentSizes", Attr::ints32(&[2, 0])), ("op_bundle_sizes", Attr::ints32(&[]))];
    b.op("llvm.call", &[function, constant(Attr::int32(site as i32))], &[], &attrs, &[]);
}

/// Forgets the runs so far.
pub fn reset(sites: &[Site]) {
    let nothing = Total { calls: 0, time: Duration::ZERO, min: Duration::MAX };
    CLOCK.with_borrow_mut(|clock| clock.totals = vec![nothing; sites.len()]);
}

/// To be called just before each run.
pub fn start_run() {
    tick(u32::MAX);
}

/// The sites with their means over this many runs, slowest first.
pub fn collect(mut sites: Vec<Site>, runs: usize) -> Vec<Site> {
    let totals = CLOCK.with_borrow(|clock| clock.totals.clone());
    for (site, Total { calls, time, min }) in sites.iter_mut().zip(totals) {
        site.calls = if site.kernel == ENTRY { 1.0 } else { calls as f64 / runs as f64 };
        site.seconds = time.as_secs_f64() / runs as f64;
        site.min = min.min(time).as_secs_f64();
    }
    sites.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    sites
}

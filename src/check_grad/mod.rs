//! Compares a compiled derivative with finite differences of the compiled function.
//!
//! Central differences are taken with two steps. Their gap, and the gap between the slopes on the two sides, say how
//! far the differences themselves can be trusted, so neither a kink nor rounding noise passes for a wrong derivative.

mod numbers;

use anyhow::Result;
use hloc_differentiate::wrap::{Arguments, Flag};
use numbers::{Random, is_float, numbers_per_element, place, precision, read, write};

use crate::arrays::Array;
use crate::interface::Slot;
use crate::{Executable, Options, Source};

/// The first step is the cube root of the precision times the size of the input. The others are tried while some
/// element does not agree.
const STEP_SCALES: [f64; 4] = [1.0, 1.0 / 16.0, 8.0, 1.0 / 1024.0];
/// Differences that are less sure than this, relative to the derivative, decide nothing.
const MOST_DOUBT: f64 = 0.1;

pub struct Settings {
    pub flag: Flag,
    pub arguments: Arguments,
    pub seed: u64,
    pub samples: usize,
    pub rtol: Option<f64>,
}

#[derive(Default)]
pub struct Report {
    pub compared: usize,
    pub failed: usize,
    pub undecided: usize,
    /// The element whose error is the largest part of what is allowed.
    pub worst: Option<Comparison>,
}

pub struct Comparison {
    pub place: String,
    pub derivative: f64,
    pub differences: f64,
    pub allowed: f64,
}

impl Comparison {
    pub fn error(&self) -> f64 {
        (self.derivative - self.differences).abs()
    }

    fn excess(&self) -> f64 {
        match self.error() {
            0.0 => 0.0,
            error if error.is_nan() => f64::INFINITY,
            error => error / self.allowed,
        }
    }
}

/// A slope by differences, and a bound on its error.
#[derive(Clone, Copy)]
struct Estimate {
    slope: f64,
    doubt: f64,
}

/// Numbers of the inputs, as (input, index), and how fast each moves.
type Direction = Vec<((usize, usize), f64)>;

/// The function whose differences are taken, at one point.
struct Function {
    program: Executable,
    inputs: Vec<Array>,
    /// The results whose derivatives are checked.
    results: Vec<usize>,
    /// If there are any, the results are summed with these weights.
    weights: Option<Vec<f64>>,
    precision: f64,
}

pub fn check(source: &Source, mut options: Options, inputs: Option<Vec<Array>>, settings: &Settings) -> Result<Report> {
    let (flag, mut random) = (settings.flag, Random(settings.seed));
    let is_second_order = matches!(flag, Flag::Hessian | Flag::Hvp);
    let mut compile = |flag: Option<Flag>| {
        options.exports[0].derivative = flag.map(|flag| (flag, settings.arguments.clone()));
        let artifact = crate::compile(Source { name: source.name.clone(), bytes: source.bytes[..].into() }, &options)?;
        Executable::load(&artifact.object, artifact.interface)
    };
    let (derived, program) = (compile(Some(flag))?, compile(is_second_order.then_some(Flag::Grad))?);

    let entry = program.entry().clone();
    let floats = |slots: &[Slot]| (0..slots.len()).filter(|&at| is_float(&slots[at])).collect::<Vec<_>>();
    let arguments: Vec<usize> = derived.entry().chosen.iter().map(|&at| at as usize).collect();
    anyhow::ensure!(
        arguments.iter().all(|&at| at < entry.inputs.len())
            && derived.entry().inputs.starts_with(&entry.inputs[..entry.inputs.len() - usize::from(entry.is_seeded)]),
        "`jax.export` dropped some arguments; export with keep_unused=True to check this derivative"
    );
    let results = match flag {
        Flag::Grad => vec![0],
        Flag::Hessian | Flag::Hvp => (entry.outputs.len() - arguments.len()..entry.outputs.len()).collect(),
        Flag::Vjp | Flag::Jvp | Flag::Jacobian => floats(&entry.outputs),
    };
    let slots = arguments.iter().map(|&at| &entry.inputs[at]).chain(results.iter().map(|&at| &entry.outputs[at]));
    let precision = slots.map(|slot| precision(slot.element)).fold(0.0, f64::max);
    let mut function = Function { program, inputs: Vec::new(), results, weights: None, precision };
    function.choose_inputs(inputs, &mut random)?;

    // The derivative takes the function's inputs, with its tangents or cotangents in front of a random seed.
    let first_seed = entry.inputs.len() - usize::from(entry.is_seeded);
    let seed_slots = &derived.entry().inputs[first_seed..][..derived.entry().inputs.len() - entry.inputs.len()];
    let seeds = seed_slots.iter().map(|slot| random.array(slot, (-1.0, 1.0))).collect::<Result<Vec<_>>>()?;
    let seed_numbers: Vec<Vec<f64>> = seed_slots.iter().zip(&seeds).map(|(slot, seed)| read(slot, seed)).collect();
    let seed_count = seeds.len();
    function.inputs.splice(first_seed..first_seed, seeds);
    let outputs = derived.run(&function.inputs, None)?;
    function.inputs.drain(first_seed..first_seed + seed_count);
    let first = entry.outputs.len() - if flag == Flag::Hessian { arguments.len() } else { 0 };
    let derivatives: Vec<Vec<f64>> =
        derived.entry().outputs.iter().zip(&outputs).skip(first).map(|(slot, array)| read(slot, array)).collect();

    let largest = derivatives
        .iter()
        .flatten()
        .filter(|number| number.is_finite())
        .fold(0.0, |most, number| number.abs().max(most));
    let rtol = settings.rtol.unwrap_or(if precision < 1e-10 { 1e-6 } else { (16.0 * precision).max(1e-3) });
    let mut judge = Judge { report: Report::default(), rtol, largest };
    if matches!(flag, Flag::Jvp | Flag::Hvp) {
        let moves = |(&input, tangent): (&usize, &Vec<f64>)| {
            tangent.iter().enumerate().map(|(at, &rate)| ((input, at), rate)).collect::<Vec<_>>()
        };
        let direction: Direction = arguments.iter().zip(&seed_numbers).flat_map(moves).collect();
        judge.compare(&mut function, &direction, &derivatives.concat(), "along a random direction")?;
        return Ok(judge.report);
    }
    function.weights = match flag {
        Flag::Vjp => {
            Some(seed_slots.iter().zip(seed_numbers).flat_map(|(slot, numbers)| conjugated(slot, numbers)).collect())
        }
        _ => None,
    };
    for (position, &input) in arguments.iter().enumerate() {
        let slot = &entry.inputs[input];
        let count = slot.shape().count() as usize * numbers_per_element(slot);
        let blocks: Vec<Vec<f64>> = derivatives
            .iter()
            .skip(position)
            .step_by(arguments.len())
            .map(|block| conjugated(slot, block.clone()))
            .collect();
        let widths: Vec<usize> = match flag {
            Flag::Vjp => vec![1],
            _ => function.results.iter().map(|&result| numbers_per_element(&entry.outputs[result])).collect(),
        };
        for index in random.sample(count, settings.samples) {
            let column = |(block, &width): (&Vec<f64>, &usize)| {
                block.chunks(width).skip(index).step_by(count).flatten().copied().collect::<Vec<_>>()
            };
            let column: Vec<f64> = blocks.iter().zip(&widths).flat_map(column).collect();
            judge.compare(
                &mut function,
                &vec![((input, index), 1.0)],
                &column,
                &format!("by {}", place("input", input, slot, index)),
            )?;
        }
    }
    Ok(judge.report)
}

/// A complex cotangent `c` stands for the real weights `(Re c, -Im c)`.
fn conjugated(slot: &Slot, mut numbers: Vec<f64>) -> Vec<f64> {
    if slot.element.is_complex() {
        numbers.iter_mut().skip(1).step_by(2).for_each(|number| *number = -*number);
    }
    numbers
}

impl Function {
    fn choose_inputs(&mut self, given: Option<Vec<Array>>, random: &mut Random) -> Result<()> {
        let entry = self.program.entry().clone();
        if let Some(inputs) = given {
            self.inputs = entry.accept(inputs)?;
            return Ok(());
        }
        // Logarithms and roots need the second range.
        for range in [(-1.0, 1.0), (0.1, 0.9)] {
            self.inputs = entry.inputs.iter().map(|slot| random.array(slot, range)).collect::<Result<_>>()?;
            if self.evaluate()?.iter().all(|number| number.is_finite()) {
                break;
            }
        }
        Ok(())
    }

    fn evaluate(&self) -> Result<Vec<f64>> {
        let outputs = self.program.run(&self.inputs, None)?;
        Ok(self.results.iter().flat_map(|&at| read(&self.program.entry().outputs[at], &outputs[at])).collect())
    }

    fn estimate(&mut self, direction: &Direction, scale: f64) -> Result<Vec<Estimate>> {
        let slots = self.program.entry().inputs.clone();
        let mut starts: Vec<Option<Vec<f64>>> = vec![None; slots.len()];
        let mut start_of =
            |input: usize, at: usize| starts[input].get_or_insert_with(|| read(&slots[input], &self.inputs[input]))[at];
        let starts: Vec<f64> = direction.iter().map(|&((input, at), _)| start_of(input, at)).collect();
        let size = starts.iter().filter(|start| start.is_finite()).map(|start| start.abs()).sum::<f64>()
            / starts.len().max(1) as f64;
        // A power of two, so that adding it rounds little.
        let step = (self.precision.cbrt() * size.max(0.25) * scale).log2().round().exp2();
        let mut at = |distance: f64| {
            for (&((input, at), rate), start) in direction.iter().zip(&starts) {
                write(&slots[input], &mut self.inputs[input], at, start + distance * step * rate);
            }
            self.evaluate()
        };
        // The last leaves the inputs as they were.
        let (far_below, below, above, far_above, here) = (at(-2.0)?, at(-1.0)?, at(1.0)?, at(2.0)?, at(0.0)?);
        let combined = |numbers: [f64; 5], magnitude: f64| {
            let [far_below, below, here, above, far_above] = numbers;
            let (near, far) = ((above - below) / (2.0 * step), (far_above - far_below) / (4.0 * step));
            let bend = |low: f64, high: f64, distance: f64| (high - 2.0 * here + low) / (distance * step);
            let kink = (2.0 * bend(below, above, 1.0) - bend(far_below, far_above, 2.0)).abs();
            let doubt = (near - far).abs() + kink + 2.0 * self.precision * magnitude / step;
            Estimate { slope: near + (near - far) / 3.0, doubt: if doubt.is_finite() { doubt } else { f64::INFINITY } }
        };
        let samples = [far_below, below, here, above, far_above];
        Ok(match &self.weights {
            Some(weights) => {
                let terms = |numbers: &[f64]| {
                    numbers.iter().zip(weights).map(|(number, weight)| number * weight).collect::<Vec<_>>()
                };
                let magnitude = terms(&samples[2]).iter().map(|term| term * term).sum::<f64>().sqrt();
                // Results that are infinite and stay so, such as masked scores, must not spoil the sum.
                let change = |numbers: &Vec<f64>| {
                    let changes = numbers
                        .iter()
                        .zip(&samples[2])
                        .map(|(&moved, &start)| if moved == start { 0.0 } else { moved - start });
                    terms(&changes.collect::<Vec<_>>()).iter().sum::<f64>()
                };
                vec![combined(samples.each_ref().map(change), if magnitude.is_finite() { magnitude } else { 0.0 })]
            }
            None => {
                let typical = (samples[2].iter().filter(|x| x.is_finite()).map(|x| x * x).sum::<f64>()
                    / samples[2].len() as f64)
                    .sqrt();
                (0..samples[2].len())
                    .map(|at| {
                        combined(samples.each_ref().map(|numbers| numbers[at]), samples[2][at].abs().max(typical))
                    })
                    .collect()
            }
        })
    }

    /// The name of one number among those that [`estimate`](Self::estimate) gives.
    fn place(&self, mut index: usize) -> String {
        for &result in self.results.iter().filter(|_| self.weights.is_none()) {
            let slot = &self.program.entry().outputs[result];
            match index.checked_sub(slot.shape().count() as usize * numbers_per_element(slot)) {
                Some(rest) => index = rest,
                None => return place("result", result, slot, index),
            }
        }
        "a random sum of the results".to_owned()
    }
}

struct Judge {
    report: Report,
    rtol: f64,
    /// The largest element of the whole derivative.
    largest: f64,
}

impl Judge {
    fn tolerance(&self, estimate: Estimate) -> f64 {
        self.rtol * estimate.slope.abs().max(self.largest / 100.0)
    }

    fn compare(
        &mut self,
        function: &mut Function,
        direction: &Direction,
        derivatives: &[f64],
        along: &str,
    ) -> Result<()> {
        let mut best = function.estimate(direction, STEP_SCALES[0])?;
        let agrees =
            |estimate: Estimate, derivative: f64| (estimate.slope - derivative).abs() <= self.tolerance(estimate);
        for &scale in &STEP_SCALES[1..] {
            if best.iter().zip(derivatives).all(|(&estimate, &derivative)| agrees(estimate, derivative)) {
                break;
            }
            for ((best, other), &derivative) in
                best.iter_mut().zip(function.estimate(direction, scale)?).zip(derivatives)
            {
                if !agrees(*best, derivative) && other.doubt < best.doubt {
                    *best = other;
                }
            }
        }
        for (index, (estimate, &derivative)) in best.into_iter().zip(derivatives).enumerate() {
            let allowed = self.tolerance(estimate) + 2.0 * estimate.doubt;
            let comparison = Comparison { place: String::new(), derivative, differences: estimate.slope, allowed };
            let is_doubtful = estimate.doubt > MOST_DOUBT * estimate.slope.abs().max(self.largest / 10.0);
            if estimate.doubt.is_infinite()
                || is_doubtful && (comparison.excess() <= 1.0 || !derivative.is_finite()) && comparison.error() != 0.0
            {
                self.report.undecided += 1;
                continue;
            }
            self.report.compared += 1;
            self.report.failed += usize::from(comparison.excess() > 1.0);
            if self.report.worst.as_ref().is_none_or(|worst| comparison.excess() > worst.excess()) {
                self.report.worst =
                    Some(Comparison { place: format!("{}, {along}", function.place(index)), ..comparison });
            }
        }
        Ok(())
    }
}

//! Enzyme: finding it, running it, and the text that goes there and back.

pub mod allowed;
mod answer;
mod install;
mod polish;
mod process;
mod request;

use std::collections::BTreeSet;

pub(crate) use answer::Answer;
use hloc_dialects::ir::{Loc, Op};
use hloc_dialects::read::read_text;
use hloc_dialects::{Error, Result, op};
pub use install::{Installation, VERSION, WORKER, home, locate, use_command};
use process::Process;
use request::Question;

use crate::Mode;
use crate::activity::Activity;

/// No optimisation is asked for: hloc's own simplifier follows, and Enzyme's would undo the rewrites.
const PIPELINE: &str = concat!(
    "enzyme{postpasses=\"arith-raise{stablehlo=true},canonicalize,remove-unnecessary-enzyme-ops,",
    "enzyme-simplify-math,arith-raise{stablehlo=true}\"},symbol-dce,",
    "print{generic=true debug=true filename=/dev/stdout}",
);

/// The most pieces in one request, which bounds the time that it may rightly take.
const REQUEST_PIECES: usize = 32;

/// One child process, started when first needed, for all the derivatives of a module.
#[derive(Default)]
pub(crate) struct Enzyme {
    process: Option<Process>,
}

impl Enzyme {
    /// Starts the child without waiting for it, so that it loads while the first request is prepared.
    pub fn start(&mut self) -> Result<&mut Process, String> {
        if self.process.is_none() {
            self.process = Some(Process::start(&locate()?, PIPELINE)?);
        }
        Ok(self.process.as_mut().expect("started above"))
    }

    /// Differentiates each list of allowed ops as a function of its own.
    pub fn differentiate(&mut self, pieces: Vec<Vec<Op>>, activity: &Activity, mode: Mode) -> Result<Vec<Answer>> {
        let mut answers = Vec::new();
        for group in pieces.chunks(REQUEST_PIECES) {
            let questions: Vec<Question> = group.iter().map(|ops| Question::new(ops, activity, mode)).collect();
            let Some(first) = group.iter().flatten().next() else {
                answers.extend(questions.iter().map(|_| Answer::default()));
                continue;
            };
            tracing::debug!("Enzyme, in {} mode: {}", mode.name(), op_names(group));
            let text = request::write(&questions);
            tracing::trace!("to Enzyme:\n{text}");
            let reply = self.start().and_then(|process| process.ask(text));
            let reply = reply.map_err(|message| explain(&message, &questions, first.loc()))?;
            tracing::trace!("from Enzyme:\n{reply}");
            let unreadable = |why: String| Error::at(first.loc(), format!("hloc cannot use Enzyme's answer: {why}"));
            let module = read_text("enzyme", &reply).map_err(|error| unreadable(error.message))?;
            for (number, question) in questions.into_iter().enumerate() {
                answers.push(Answer::new(module, number, question).map_err(unreadable)?);
            }
        }
        Ok(answers)
    }
}

fn op_names(pieces: &[Vec<Op>]) -> String {
    let names: BTreeSet<&str> = pieces.iter().flatten().map(|op| op.name()).collect();
    names.into_iter().collect::<Vec<_>>().join(" ")
}

/// An error at the op that Enzyme's message names, if it names one.
fn explain(message: &str, questions: &[Question], fallback: Loc) -> Error {
    let named = || {
        let place =
            message.split_once(&format!("loc(\"{}\":", request::PLACE))?.1.split_once(')')?.0.split_once(':')?;
        Some(questions.get(place.0.parse::<usize>().ok()?)?.ops.get(place.1.parse::<usize>().ok()?)?.loc())
    };
    failure(named().unwrap_or(fallback), message)
}

/// An error whose notes are the lines of `message` after the first.
pub(crate) fn failure(loc: Loc, message: &str) -> Error {
    let mut lines = message.lines().filter(|line| !line.trim().is_empty());
    let error = Error::at(loc, lines.next().unwrap_or_default());
    lines.take(4).fold(error, |error, line| error.note(line.chars().take(300).collect::<String>()))
}

/// Has the installed Enzyme differentiate one op. It needs no MLIR context.
pub fn self_test() -> Result<Installation, String> {
    const SINE: &str = "
        func.func private @f(%x: tensor<f32>) -> tensor<f32> {
          %y = stablehlo.sine %x : tensor<f32>
          return %y : tensor<f32>
        }
        func.func @g(%x: tensor<f32>) -> tensor<f32> {
          %d = \"enzyme.autodiff\"(%x, %x) {fn = @f, activity = [#enzyme.activity<enzyme_active>],
            ret_activity = [#enzyme.activity<enzyme_activenoneed>]} : (tensor<f32>, tensor<f32>) -> tensor<f32>
          return %d : tensor<f32>
        }";
    let installation = locate()?;
    let reply = Process::start(&installation, PIPELINE)?.ask(SINE.to_owned())?;
    if reply.contains(op::COSINE) { Ok(installation) } else { Err("Enzyme gave a wrong derivative".to_owned()) }
}

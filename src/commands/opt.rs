//! `hloc opt`: reads a module, runs the passes that are named, and prints it. The flags follow `mlir-opt`'s.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::{Arg, ArgAction, ArgMatches, Command};
use hloc_dialects::ir::{Context, Op, PrintOptions};
use hloc_dialects::pass::{Pass, run_upstream};
use hloc_dialects::{op, read};

use super::report::{render, usage};
use super::{expectations, flags};
use crate::emit::outputs::Outputs;
use crate::pipeline::{STAGES, Stage, verify_after};

const SPLIT_MARKER: &str = "// -----";

const UPSTREAM: [&str; 4] = ["canonicalize", "cse", "inline", "symbol-dce"];

#[derive(clap::Args)]
pub struct Args {
    /// StableHLO, MHLO or CHLO, as text or portable bytecode; `-` is standard input
    #[arg(default_value = "-")]
    file: PathBuf,
    /// Write here instead of to standard output
    #[arg(short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Treat each part between `// -----` lines as a file of its own
    #[arg(long)]
    split_input_file: bool,
    /// Succeed only if the errors are those that `// expected-error` comments describe
    #[arg(long)]
    verify_diagnostics: bool,
    /// Verify the module after each pass, as `hloc opt` always does
    #[arg(long)]
    verify_each: bool,
    /// Keep ops of unknown dialects
    #[arg(long)]
    allow_unregistered_dialect: bool,
    /// Print every op in the generic form
    #[arg(long)]
    mlir_print_op_generic: bool,
    /// Print locations
    #[arg(long)]
    mlir_print_debuginfo: bool,
    /// Print the IR to standard error after each pass
    #[arg(long)]
    mlir_print_ir_after_all: bool,
    /// Hide the values of constants with more elements than this
    #[arg(long, value_name = "N")]
    mlir_elide_elementsattrs_if_larger: Option<usize>,
    #[command(flatten)]
    pipeline: Pipeline,
}

/// The texts of `--pass-pipeline` and the names of pass flags, in command-line order.
struct Pipeline(Vec<String>);

fn passes() -> Vec<Pass> {
    let mut passes: Vec<Pass> = STAGES.iter().flat_map(|stage| stage.passes).copied().collect();
    passes.push(hloc_expand::linalg::PORTABLE);
    passes.retain(|pass| STAGES.iter().all(|stage| stage.name != pass.name));
    passes.sort_by_key(|pass| pass.name);
    passes.dedup_by_key(|pass| pass.name);
    passes
}

/// The name, help and heading of each flag that runs something.
fn pass_flags() -> Vec<(&'static str, String, &'static str)> {
    let stages =
        STAGES.iter().map(|stage| (stage.name, format!("Run every pass of the {} stage", stage.name), "Stages"));
    let own = passes().into_iter().map(|pass| (pass.name, pass.summary.to_owned(), "Passes (internal)"));
    let mut flags: Vec<_> = stages.chain(own).collect();
    for name in UPSTREAM {
        if flags.iter().all(|(known, ..)| *known != name) {
            flags.push((name, format!("Run upstream's {name}"), "MLIR's passes"));
        }
    }
    flags
}

impl clap::Args for Pipeline {
    fn augment_args(command: Command) -> Command {
        let pipeline = Arg::new("pass-pipeline").long("pass-pipeline").short('p').value_name("PASSES");
        let pipeline =
            pipeline.action(ArgAction::Append).help("Stages and passes, as in 'builtin.module(normalize,cse)'");
        pass_flags().into_iter().fold(command.arg(pipeline), |command, (name, help, heading)| {
            let flag = Arg::new(name).long(name).action(ArgAction::Append).num_args(0).default_missing_value(name);
            command.arg(flag.help(help).help_heading(heading))
        })
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Pipeline {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut steps = Vec::new();
        for name in pass_flags().into_iter().map(|(name, ..)| name).chain(["pass-pipeline"]) {
            let values = matches.get_many::<String>(name).into_iter().flatten().cloned();
            steps.extend(matches.indices_of(name).into_iter().flatten().zip(values));
        }
        steps.sort();
        Ok(Self(steps.into_iter().map(|(_, text)| text).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|parsed| *self = parsed)
    }
}

/// `mlir-opt` takes `-cse` for `--cse`, and lit tests are often written so.
pub fn accept_single_dashes(mut arguments: Vec<OsString>) -> Vec<OsString> {
    if arguments.get(1).is_some_and(|command| command == "opt") {
        for argument in &mut arguments {
            let name = argument.to_str().and_then(|text| text.strip_prefix('-')?.split('=').next()).unwrap_or_default();
            if name.len() > 2
                && !name.starts_with(['-', 'v'])
                && name.chars().all(|c| c.is_ascii_lowercase() || c == '-')
                || name == "verify-diagnostics"
            {
                *argument = format!("-{}", argument.display()).into();
            }
        }
    }
    arguments
}

enum Step {
    Enter(&'static Stage),
    Own(Pass),
    Upstream(String),
}

/// Appends the steps of a textual pipeline. hloc's passes take the whole module, wherever they are nested.
fn parse_pipeline(text: &str, steps: &mut Vec<Step>) -> Result<()> {
    let mut depth = 0;
    let outer_comma = |letter| {
        depth += i32::from("({".contains(letter)) - i32::from(")}".contains(letter));
        letter == ',' && depth == 0
    };
    for item in text.split(outer_comma).map(str::trim).filter(|item| !item.is_empty()) {
        let nested = item.strip_suffix(')').and_then(|item| item.split_once('('));
        if let Some((op::MODULE | op::FUNCTION | "any", inner)) = nested {
            parse_pipeline(inner, steps)?;
        } else if let Some(stage) = STAGES.iter().find(|stage| stage.name == item) {
            steps.push(Step::Enter(stage));
            steps.extend(stage.passes.iter().copied().map(Step::Own));
        } else if let Some(pass) = passes().into_iter().find(|pass| pass.name == item) {
            steps.push(Step::Own(pass));
        } else if run_upstream(Op::new_module(hloc_dialects::ir::Loc::unknown()), item).is_ok() {
            steps.push(Step::Upstream(item.to_owned()));
        } else {
            bail!(usage(format!("no stage or pass is called `{item}`; `hloc opt --help` lists them")));
        }
    }
    Ok(())
}

/// Each part of a split file, with the number of its first line.
fn parts(text: &str) -> Vec<(String, usize)> {
    let mut parts = vec![(String::new(), 1)];
    for (index, line) in text.split_inclusive('\n').enumerate() {
        match parts.last_mut() {
            Some((part, _)) if line.trim() != SPLIT_MARKER => part.push_str(line),
            _ => parts.push((String::new(), index + 2)),
        }
    }
    parts
}

pub fn run(args: Args) -> Result<()> {
    let _context = Context::new();
    let mut steps = Vec::new();
    args.pipeline.0.iter().try_for_each(|text| parse_pipeline(text, &mut steps))?;
    let source = flags::read_source(&args.file)?;
    let (mut printed, mut errors) = (Vec::new(), Vec::new());
    let mut process = |module: hloc_dialects::Result<Op>, text: &str, first_line: usize| {
        let outcome = module.and_then(|module| transform(module, &steps, &args));
        match args.verify_diagnostics {
            true => errors.extend(expectations::mismatches(&source.name, text, first_line, outcome.as_ref().err())),
            false => errors.extend(outcome.as_ref().err().cloned()),
        }
        printed.push(outcome.unwrap_or_default());
    };
    let whole =
        if args.split_input_file || args.verify_diagnostics { read::decode_text(&source.bytes) } else { "".into() };
    if args.split_input_file {
        parts(&whole)
            .into_iter()
            .for_each(|(text, line)| process(read::read_part(&source.name, &text, line), &text, line));
    } else {
        process(read::read(&source.name, &source.bytes), &whole, 1);
    }
    let text = printed.join(&format!("{SPLIT_MARKER}\n"));
    match args.output.filter(|path| path.as_os_str() != "-") {
        None => std::io::stdout().write_all(text.as_bytes())?,
        Some(path) if errors.is_empty() => {
            let mut outputs = Outputs::new(&[&args.file]);
            outputs.write(&path, text.as_bytes())?;
            outputs.commit()?;
        }
        Some(_) => {}
    }
    let Some(last) = errors.pop() else { return Ok(()) };
    errors.iter().for_each(|error| eprint!("{}", render(error)));
    Err(last.into())
}

fn transform(module: Op, steps: &[Step], args: &Args) -> hloc_dialects::Result<String> {
    if !args.allow_unregistered_dialect {
        refuse_unknown_ops(module)?;
    }
    let options = PrintOptions {
        generic: args.mlir_print_op_generic,
        locations: args.mlir_print_debuginfo,
        elide_above: args.mlir_elide_elementsattrs_if_larger,
    };
    for step in steps {
        let name = match step {
            Step::Enter(stage) => {
                stage.admit(module)?;
                continue;
            }
            Step::Own(pass) => (pass.run)(module).map(|()| pass.name)?,
            Step::Upstream(text) => run_upstream(module, text).map(|()| text)?,
        };
        if args.mlir_print_ir_after_all {
            eprintln!("// -----// IR Dump After {name} //----- //\n{}", module.print(options));
        }
        verify_after(name, module)?;
    }
    Ok(module.print(options).trim_end().to_owned() + "\n")
}

/// Other dialects may stay where no entry function would reach them, as in Catalyst's `@setup`.
fn refuse_unknown_ops(module: Op) -> hloc_dialects::Result<()> {
    let is_entry =
        |function: &Op| function.symbol_name() == "main" || function.is_public() && !function.signature().1.is_empty();
    let entries: Vec<Op> = module.functions().into_iter().filter(is_entry).collect();
    let reached = if entries.is_empty() { vec![module] } else { read::reachable(module, &entries) };
    let misspelled =
        module.walk().into_iter().filter(|op| matches!(op.dialect(), "stablehlo" | "chlo" | "check" | "gradient"));
    match reached.into_iter().flat_map(Op::walk).chain(misspelled).find(|&op| !op.is_known()) {
        Some(unknown) => Err(read::unknown_op(unknown)),
        None => Ok(()),
    }
}

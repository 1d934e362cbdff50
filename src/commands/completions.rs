//! `hloc completions`.

use std::io::Write;

use anyhow::Result;
use clap::CommandFactory;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  hloc completions bash > ~/.local/share/bash-completion/completions/hloc")]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(args: Args) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut super::Cli::command(), "hloc", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}

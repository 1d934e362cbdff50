//! The child process that holds Enzyme. `src/tools/enzyme` is its other end, and describes the protocol.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread;
use std::time::Duration;

use super::{Installation, WORKER};

const DEFAULT_SECONDS: u64 = 120;

enum Reply {
    Done(String),
    Failed(String),
    /// What the child printed before it ended.
    Ended(String),
}

pub struct Process {
    child: Child,
    requests: Sender<String>,
    replies: Receiver<Reply>,
    seconds: u64,
}

impl Process {
    pub fn start(installation: &Installation, pipeline: &str) -> Result<Self, String> {
        let chosen = std::env::var("HLOC_ENZYME_TIMEOUT").ok().and_then(|text| text.parse::<u16>().ok());
        let seconds = chosen.map_or(DEFAULT_SECONDS, u64::from);
        let failed = |error| format!("cannot start {} to run Enzyme: {error}", installation.command.display());
        let (output, child_output) = std::io::pipe().map_err(failed)?;
        let mut child = Command::new(&installation.command)
            .arg(WORKER)
            .arg(&installation.library)
            .args([pipeline, &(seconds + 5).to_string()])
            .stdin(Stdio::piped())
            .stderr(child_output.try_clone().map_err(failed)?)
            .stdout(child_output)
            .spawn()
            .map_err(failed)?;

        // Both pipes are served by threads, so that a child which stops reading or writing cannot block hloc.
        let mut input = child.stdin.take().expect("piped above");
        let (requests, queue) = channel::<String>();
        thread::spawn(move || queue.iter().try_for_each(|text| write!(input, "{}\n{text}", text.len())));
        let (sender, replies) = channel();
        thread::spawn(move || {
            let mut output = BufReader::new(output);
            loop {
                let reply = read_reply(&mut output);
                let ended = matches!(reply, Reply::Ended(_));
                if sender.send(reply).is_err() || ended {
                    break;
                }
            }
        });
        Ok(Self { child, requests, replies, seconds })
    }

    /// The module that the pipeline prints. The first line of an error says what went wrong, and the rest has details.
    pub fn ask(&mut self, module: String) -> Result<String, String> {
        _ = self.requests.send(module);
        let printed = match self.replies.recv_timeout(Duration::from_secs(self.seconds)) {
            // Enzyme can report an error and go on, so a reply must hold the module and nothing else.
            Ok(Reply::Done(text)) if text.starts_with(['#', '"']) && !text.contains("error:") => return Ok(text),
            Ok(Reply::Done(text) | Reply::Failed(text)) => return Err(format!("Enzyme failed\n{text}")),
            Ok(Reply::Ended(text)) => text,
            Err(RecvTimeoutError::Disconnected) => String::new(),
            Err(RecvTimeoutError::Timeout) => {
                return Err(format!(
                    "Enzyme gave no answer in {} s\nHLOC_ENZYME_TIMEOUT sets this limit",
                    self.seconds
                ));
            }
        };
        let status = self.child.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
        Err(format!("Enzyme crashed ({status})\n{printed}"))
    }
}

fn read_reply(output: &mut impl BufRead) -> Reply {
    let (mut bytes, mut verdict) = (Vec::new(), [0]);
    let complete = output.read_until(0, &mut bytes).and_then(|_| Read::read_exact(output, &mut verdict)).is_ok();
    let text = String::from_utf8_lossy(&bytes).trim_end_matches('\0').to_owned();
    match verdict {
        _ if !complete => Reply::Ended(text),
        [b'+'] => Reply::Done(text),
        _ => Reply::Failed(text),
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

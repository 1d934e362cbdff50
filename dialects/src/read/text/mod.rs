//! The reader of MLIR text: a recursive-descent parser that builds ops as it goes.
//!
//! It knows the generic form, and the pretty forms of hloc's dialects and of the upstream ops whose regions hold
//! them. Any other op of an upstream dialect goes to MLIR's own parser, one op at a time.

mod aliases;
mod attributes;
mod cursor;
mod dense;
mod foreign;
mod functions;
mod locations;
mod operations;
mod pretty;
mod records;
mod shardy;
mod structured;
mod types;

use cursor::{Cursor, Fault, Parsed, fault};
use rustc_hash::FxHashMap;

use crate::ir::{Loc, Op, Type, Value};
use crate::{Error, Result, limits};

/// The values under one `%name`, and the depth of the region that defines it.
type Named = (Vec<Value>, usize);

struct Parser<'a> {
    text: Cursor<'a>,
    file: &'a str,
    first_line: usize,
    line_starts: Vec<usize>,
    values: FxHashMap<&'a str, Named>,
    /// The names defined in the open regions, each with what it hides.
    defined: Vec<(&'a str, Option<Named>)>,
    depth: usize,
    aliases: aliases::Aliases<'a>,
    resources: Option<FxHashMap<String, &'a str>>,
    types: FxHashMap<&'a str, Type>,
    /// The ops of the current function whose syntax is unknown.
    guessed: Vec<(&'a str, Loc)>,
}

pub fn parse(file: &str, text: &str, first_line: usize) -> Result<Op> {
    let newlines = memchr::memchr_iter(b'\n', text.as_bytes()).map(|newline| newline + 1);
    let mut parser = Parser {
        text: Cursor::new(text),
        file,
        first_line,
        line_starts: [0].into_iter().chain(newlines).collect(),
        values: FxHashMap::default(),
        defined: Vec::new(),
        depth: 0,
        aliases: aliases::Aliases::default(),
        resources: None,
        types: FxHashMap::default(),
        guessed: Vec::new(),
    };
    parser.file().map_err(|fault| Error::at(parser.place(fault.at), fault.message))
}

impl<'a> Parser<'a> {
    fn file(&mut self) -> Parsed<Op> {
        let module = Op::new_module(self.place(0));
        while !self.text.at_end() {
            if matches!(self.text.peek(), b'#' | b'!') {
                self.alias_definition()?;
            } else if self.text.sees("{-#") {
                self.text.skip_brackets()?;
            } else {
                self.operation(module.body())?;
            }
        }
        if let [only] = module.body().ops()[..]
            && only.name() == "builtin.module"
            && let [body] = only.blocks()[..]
            && body.argument_count() == 0
        {
            only.attrs().into_iter().for_each(|(name, value)| module.set_attr(name, value));
            module.set_loc(only.loc());
            body.ops().into_iter().for_each(|op| module.body().append(op));
            only.erase();
        }
        Ok(module)
    }

    fn place(&self, offset: usize) -> Loc {
        let line = self.line_starts.partition_point(|&start| start <= offset);
        Loc::file(self.file, (self.first_line + line - 1) as u32, (offset - self.line_starts[line - 1] + 1) as u32)
    }

    /// Parses something that may hold more of its kind.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.reach(1)?;
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    fn reach(&mut self, levels: usize) -> Parsed<()> {
        self.aliases.deepest = self.aliases.deepest.max(self.depth + levels);
        if self.depth + levels > limits::NESTING { fault(self.text.start(), limits::too_deep()) } else { Ok(()) }
    }

    /// `item, ...` up to and with `close`.
    fn list_until<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.text.eat(close) {
            if !items.is_empty() && !self.text.eat(",") {
                return self.text.expected(&format!("',' or '{close}'"));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// `(item, ...)`
    fn parenthesized<T>(&mut self, item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.text.expect("(")?;
        self.list_until(")", item)
    }
}

/// Moves an error from MLIR's parser, which saw only the text from `start` on, to its place in the file.
fn shifted(error: Error, text: &str, start: usize) -> Fault {
    let offset = error.position.map_or(0, |at| {
        let lines = text[start..].split_inclusive('\n').take((at.line as usize).saturating_sub(1));
        lines.map(str::len).sum::<usize>() + (at.column as usize).saturating_sub(1)
    });
    Fault { at: (start + offset).min(text.len()), message: error.message }
}

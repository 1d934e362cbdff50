//! `loc(...)`: the frontend's own locations, kept beside the op's place in the file.

use super::aliases::Aliased;
use super::{Parsed, Parser, fault};
use crate::ir::Loc;

/// Aliases can make a location exponentially large. Past this many parts, its outer frames are dropped.
const MOST_PARTS: usize = 200;

impl Parser<'_> {
    /// `here`, fused with the location that follows, if one does.
    pub(super) fn trailing_location(&mut self, here: Loc) -> Parsed<Loc> {
        if self.text.sees("loc") { Ok(Loc::fused(&[here, self.location()?.0])) } else { Ok(here) }
    }

    /// A location and the number of its parts.
    pub(super) fn location(&mut self) -> Parsed<(Loc, usize)> {
        self.text.expect_all(&["loc", "("])?;
        let location = self.inner_location()?;
        self.text.expect(")")?;
        Ok(location)
    }

    fn inner_location(&mut self) -> Parsed<(Loc, usize)> {
        self.nested(|parser| match parser.text.peek() {
            b'#' => {
                let at = parser.text.at;
                let name = parser.text.sigil_name(b'#', "the name of a location")?;
                match parser.location_alias(name) {
                    Some(Aliased::Loc(loc, parts)) => Ok((loc, parts)),
                    Some(_) => fault(at, format!("{name} is not a location")),
                    // People cut the long list of locations off the end of a file.
                    None => Ok((Loc::unknown(), 1)),
                }
            }
            b'"' => parser.file_or_name(),
            _ if parser.text.eat("unknown") => Ok((Loc::unknown(), 1)),
            _ if parser.text.eat("callsite") => {
                parser.text.expect("(")?;
                let callee = parser.inner_location()?;
                parser.text.expect("at")?;
                let caller = parser.inner_location()?;
                parser.text.expect(")")?;
                let parts = callee.1 + caller.1 + 1;
                Ok(if parts > MOST_PARTS { callee } else { (Loc::call_site(callee.0, caller.0), parts) })
            }
            _ if parser.text.eat("fused") => {
                if parser.text.peek() == b'<' {
                    parser.text.skip_brackets()?;
                }
                parser.text.expect("[")?;
                let (mut kept, mut parts) = (Vec::new(), 1);
                for (loc, more) in parser.list_until("]", Self::inner_location)? {
                    if parts + more <= MOST_PARTS {
                        kept.push(loc);
                        parts += more;
                    }
                }
                Ok((Loc::fused(&kept), parts))
            }
            _ => parser.text.expected("a location"),
        })
    }

    /// `"file":line:column to line:column`, or `"name"(location)`.
    fn file_or_name(&mut self) -> Parsed<(Loc, usize)> {
        let name = self.text.string()?;
        if self.text.eat(":") {
            let line = self.text.integer()?;
            let column = if self.text.eat(":") { self.text.integer()? } else { 0 };
            if self.text.eat("to") {
                if !self.text.sees(":") {
                    self.text.integer()?;
                }
                self.text.expect(":")?;
                self.text.integer()?;
            }
            return Ok((Loc::file(&name, line as u32, column as u32), 1));
        }
        if !self.text.eat("(") {
            return Ok((Loc::named(&name, Loc::unknown()), 1));
        }
        let (child, parts) = self.inner_location()?;
        self.text.expect(")")?;
        Ok(if parts < MOST_PARTS { (Loc::named(&name, child), parts + 1) } else { (child, parts) })
    }
}

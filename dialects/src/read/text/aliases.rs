//! `#name = ...` and `!name = ...`. Locations may be used before their definition, which is usually at the file's end.

use rustc_hash::FxHashMap;

use super::{Cursor, Parsed, Parser, fault};
use crate::ir::{Attr, Loc, Type};
use crate::limits;

#[derive(Clone, Copy)]
pub enum Aliased {
    Attr(Attr),
    Type(Type),
    /// With the number of parts in it.
    Loc(Loc, usize),
}

#[derive(Clone, Copy)]
struct Alias {
    value: Aliased,
    start: usize,
    end: usize,
    /// Its length and depth with the aliases inside written out. A few lines can make either huge.
    length: usize,
    depth: usize,
}

#[derive(Default)]
pub struct Aliases<'a> {
    defined: FxHashMap<&'a str, Alias>,
    looked_ahead: bool,
    /// Running measures of the definition being read.
    expanded: usize,
    pub deepest: usize,
}

impl<'a> Parser<'a> {
    pub(super) fn alias_definition(&mut self) -> Parsed<()> {
        let (start, sigil) = (self.text.start(), self.text.peek());
        let name = self.text.sigil_name(sigil, "the name of an alias")?;
        match self.aliases.defined.get(name) {
            Some(alias) if alias.start == start => {
                self.text.at = alias.end;
                return Ok(());
            }
            Some(_) => return fault(start, format!("{name} is defined twice")),
            None => self.text.expect("=")?,
        }
        (self.aliases.expanded, self.aliases.deepest) = (0, 0);
        let value = match sigil {
            b'!' => Aliased::Type(self.ty()?),
            _ if self.text.sees("loc") => self.location().map(|(loc, parts)| Aliased::Loc(loc, parts))?,
            _ => Aliased::Attr(self.attribute()?),
        };
        let (end, length) = (self.text.at, self.text.at - start + self.aliases.expanded);
        if length > self.text.text.len() + limits::ALIAS_GROWTH {
            return fault(start, format!("{name} would be over 1 MiB longer than this file, which is hloc's limit"));
        }
        self.aliases.defined.insert(name, Alias { value, start, end, length, depth: self.aliases.deepest });
        Ok(())
    }

    /// What the type or attribute alias `name` stands for.
    pub(super) fn alias(&mut self, name: &str) -> Parsed<Option<Aliased>> {
        let Some(&alias) = self.aliases.defined.get(name) else { return Ok(None) };
        self.aliases.expanded = self.aliases.expanded.saturating_add(alias.length);
        self.reach(alias.depth)?;
        Ok(Some(alias.value))
    }

    pub(super) fn location_alias(&mut self, name: &str) -> Option<Aliased> {
        if !self.aliases.defined.contains_key(name) && !self.aliases.looked_ahead {
            self.aliases.looked_ahead = true;
            let (resume, depth) = (self.text, self.depth);
            (self.text, self.depth) = (Cursor::new(resume.text), 0);
            // The main pass reports whatever is wrong here, in its turn.
            let _ = self.define_locations();
            (self.text, self.depth) = (resume, depth);
        }
        self.aliases.defined.get(name).map(|alias| alias.value)
    }

    fn define_locations(&mut self) -> Parsed<()> {
        while !self.text.at_end() {
            let mut ahead = self.text;
            if ahead.sigil_name(b'#', "").is_ok() && ahead.eat_all(&["=", "loc"]) {
                self.alias_definition()?;
            } else if matches!(self.text.peek(), b'(' | b'[' | b'{' | b'<') {
                self.text.skip_brackets()?;
            } else {
                self.text.skip_token()?;
            }
        }
        Ok(())
    }
}

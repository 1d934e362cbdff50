//! Tokens of MLIR text, read on demand: what a run of characters means depends on what the parser expects.

use crate::limits;
use crate::syntax::continues_word;

/// A problem at a byte offset of the text.
#[derive(Debug)]
pub struct Fault {
    pub at: usize,
    pub message: String,
}

pub type Parsed<T> = Result<T, Fault>;

pub fn fault<T>(at: usize, message: impl Into<String>) -> Parsed<T> {
    Err(Fault { at, message: message.into() })
}

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub text: &'a str,
    pub at: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Cursor { text, at: 0 }
    }

    /// The byte at `offset`, or 0 past the end.
    pub fn byte(&self, offset: usize) -> u8 {
        self.text.as_bytes().get(offset).copied().unwrap_or(0)
    }

    /// Skips spaces and comments, and returns where the next token starts.
    pub fn start(&mut self) -> usize {
        loop {
            match self.byte(self.at) {
                b' ' | b'\t' | b'\n' | b'\r' | 0x0C => self.at += 1,
                b'/' if self.byte(self.at + 1) == b'/' => self.skip_line(),
                // Files that were joined have a byte-order mark inside.
                0xEF if self.rest().starts_with('\u{feff}') => self.at += 3,
                _ => return self.at,
            }
        }
    }

    fn skip_line(&mut self) {
        self.at += memchr::memchr2(b'\n', b'\r', self.rest().as_bytes()).unwrap_or(self.rest().len());
    }

    pub fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    pub fn since(&self, start: usize) -> &'a str {
        &self.text[start..self.at]
    }

    pub fn peek(&mut self) -> u8 {
        let start = self.start();
        self.byte(start)
    }

    pub fn at_end(&mut self) -> bool {
        self.start() == self.text.len()
    }

    pub fn sees(&mut self, token: &str) -> bool {
        let end = self.start() + token.len();
        let is_word = token.as_bytes()[token.len() - 1].is_ascii_alphanumeric();
        self.rest().starts_with(token) && !(is_word && continues_word(self.byte(end)))
    }

    /// Consumes `token`, a keyword or punctuation, if it comes next.
    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.sees(token);
        if found {
            self.at += token.len();
        }
        found
    }

    /// Consumes all of `tokens` or none.
    pub fn eat_all(&mut self, tokens: &[&str]) -> bool {
        let mut ahead = *self;
        let found = tokens.iter().all(|token| ahead.eat(token));
        if found {
            *self = ahead;
        }
        found
    }

    pub fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { self.expected(&format!("'{token}'")) }
    }

    pub fn expect_all(&mut self, tokens: &[&str]) -> Parsed<()> {
        tokens.iter().try_for_each(|token| self.expect(token))
    }

    pub fn expected<T>(&mut self, what: &str) -> Parsed<T> {
        let at = self.start();
        let word = self.rest().bytes().take(40).take_while(|&byte| continues_word(byte)).count();
        match self.rest().chars().next() {
            None => fault(self.text.trim_end().len(), format!("expected {what}, but the file ends here")),
            Some(_) if word > 0 => fault(at, format!("expected {what}, found '{}'", &self.rest()[..word])),
            Some(other) => fault(at, format!("expected {what}, found '{}'", other.escape_debug())),
        }
    }

    fn take_while(&mut self, keep: impl Fn(u8) -> bool) -> &'a str {
        let start = self.at;
        while keep(self.byte(self.at)) {
            self.at += 1;
        }
        self.since(start)
    }

    pub fn word(&mut self) -> Option<&'a str> {
        let first = self.peek();
        (first.is_ascii_alphabetic() || first == b'_').then(|| self.take_while(continues_word))
    }

    pub fn expect_word(&mut self, what: &str) -> Parsed<&'a str> {
        self.word().map_or_else(|| self.expected(what), Ok)
    }

    /// A name after `%`, `^`, `#` or `!`, with that sigil.
    pub fn sigil_name(&mut self, sigil: u8, what: &str) -> Parsed<&'a str> {
        let start = self.start();
        if self.byte(start) != sigil {
            return self.expected(what);
        }
        self.at += 1;
        while continues_word(self.byte(self.at))
            || self.byte(self.at) == b'-' && self.byte(self.at + 1) != b'>'
            || sigil == b'%' && !self.byte(self.at).is_ascii()
        {
            self.at += 1;
        }
        if self.at == start + 1 { fault(start, format!("expected {what}")) } else { Ok(self.since(start)) }
    }

    /// The digits at the cursor, without skipping space first.
    pub fn digits(&mut self) -> &'a str {
        self.take_while(|byte| byte.is_ascii_digit())
    }

    /// The text of a decimal or hexadecimal integer, or of a float.
    pub fn number(&mut self) -> Parsed<&'a str> {
        let start = self.start();
        self.at += usize::from(self.byte(start) == b'-');
        if self.rest().starts_with("0x") {
            self.at += 2;
            self.take_while(|byte| byte.is_ascii_hexdigit());
        } else if self.digits().is_empty() {
            self.at = start;
            return self.expected("a number");
        } else {
            if self.byte(self.at) == b'.' {
                self.at += 1;
                self.digits();
            }
            let sign = usize::from(matches!(self.byte(self.at + 1), b'+' | b'-'));
            if matches!(self.byte(self.at), b'e' | b'E') && self.byte(self.at + 1 + sign).is_ascii_digit() {
                self.at += 1 + sign;
                self.digits();
            }
        }
        Ok(self.since(start))
    }

    pub fn integer(&mut self) -> Parsed<i64> {
        let start = self.start();
        let text = self.number()?;
        let value = match text.strip_prefix("0x") {
            Some(digits) => i64::from_str_radix(digits, 16),
            None => text.parse(),
        };
        value.or_else(|_| fault(start, format!("expected a 64-bit integer, found '{text:.40}'")))
    }

    pub fn boolean(&mut self) -> Parsed<bool> {
        match () {
            () if self.eat("true") || self.eat("1") => Ok(true),
            () if self.eat("false") || self.eat("0") => Ok(false),
            () => self.expected("'true' or 'false'"),
        }
    }

    /// `[item, ...]`
    pub fn bracketed<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.expect("[")?;
        let mut items = Vec::new();
        while !self.eat("]") {
            if !items.is_empty() && !self.eat(",") {
                return self.expected("',' or ']'");
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn integers(&mut self) -> Parsed<Vec<i64>> {
        self.bracketed(Self::integer)
    }

    /// The inside of a string literal, with its escapes as written.
    pub fn raw_string(&mut self) -> Parsed<&'a str> {
        let start = self.start();
        if self.byte(start) != b'"' {
            return self.expected("a string");
        }
        let bytes = self.text.as_bytes();
        let mut end = start + 1;
        while let Some(found) = bytes.get(end..).and_then(|rest| memchr::memchr3(b'"', b'\\', b'\n', rest)) {
            end += found;
            match bytes[end] {
                b'"' => {
                    self.at = end + 1;
                    return Ok(&self.text[start + 1..end]);
                }
                b'\\' => end += 2,
                _ => break,
            }
        }
        fault(start, "this string has no closing quote")
    }

    /// The bytes of a string literal, which need not be UTF-8.
    pub fn bytes(&mut self) -> Parsed<Vec<u8>> {
        let start = self.start() + 1;
        let raw = self.raw_string()?.as_bytes();
        let mut bytes = Vec::with_capacity(raw.len());
        let mut done = 0;
        while let Some(found) = memchr::memchr(b'\\', &raw[done..]) {
            bytes.extend_from_slice(&raw[done..done + found]);
            done += found;
            let digit = |index: usize| raw.get(done + index).and_then(|&byte| char::from(byte).to_digit(16));
            let (byte, length) = match (raw[done + 1], digit(1), digit(2)) {
                (_, Some(high), Some(low)) => ((high * 16 + low) as u8, 3),
                (b'n', ..) => (b'\n', 2),
                (b't', ..) => (b'\t', 2),
                (byte @ (b'"' | b'\\'), ..) => (byte, 2),
                _ => return fault(start + done, "unknown escape in this string"),
            };
            bytes.push(byte);
            done += length;
        }
        bytes.extend_from_slice(&raw[done..]);
        Ok(bytes)
    }

    pub fn string(&mut self) -> Parsed<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?).into_owned())
    }

    /// A word, or a string in its place.
    pub fn name(&mut self, what: &str) -> Parsed<String> {
        if self.peek() == b'"' { self.string() } else { self.expect_word(what).map(str::to_owned) }
    }

    /// `@name` or `@"name"`
    pub fn symbol(&mut self) -> Parsed<String> {
        self.expect("@")?;
        if self.byte(self.at) == b'"' {
            return self.string();
        }
        let start = self.at;
        while continues_word(self.byte(self.at)) || !self.byte(self.at).is_ascii() {
            self.at += 1;
        }
        if self.at == start { self.expected("a symbol name") } else { Ok(self.since(start).to_owned()) }
    }

    /// Skips one character, string or arrow.
    pub fn skip_token(&mut self) -> Parsed<()> {
        match self.peek() {
            b'"' => drop(self.raw_string()?),
            b'-' if self.byte(self.at + 1) == b'>' => self.at += 2,
            _ => self.at += self.rest().chars().next().map_or(0, char::len_utf8),
        }
        Ok(())
    }

    /// Skips from an opening bracket to its match, and returns both with all between.
    pub fn skip_brackets(&mut self) -> Parsed<&'a str> {
        let start = self.start();
        let bytes = self.text.as_bytes();
        let mut open = Vec::new();
        while self.at < bytes.len() {
            match bytes[self.at] {
                b'"' => {
                    self.raw_string()?;
                    continue;
                }
                b'/' if self.byte(self.at + 1) == b'/' => {
                    self.skip_line();
                    continue;
                }
                b'-' if self.byte(self.at + 1) == b'>' => self.at += 1,
                b'(' => open.push(b')'),
                b'[' => open.push(b']'),
                b'{' => open.push(b'}'),
                b'<' => open.push(b'>'),
                b'>' if open.last() != Some(&b'>') => {}
                close @ (b')' | b']' | b'}' | b'>') => {
                    // A `<` may have been a comparison.
                    while close != b'>' && open.len() > 1 && open.last() == Some(&b'>') {
                        open.pop();
                    }
                    match open.pop() {
                        Some(wanted) if wanted != close => return self.expected(&format!("'{}'", char::from(wanted))),
                        _ if open.is_empty() => {
                            self.at += 1;
                            return Ok(self.since(start));
                        }
                        _ => {}
                    }
                }
                _ => {}
            }
            if open.len() > 2 * limits::NESTING {
                return fault(self.at, limits::too_deep());
            }
            self.at += 1;
        }
        fault(start, format!("this '{}' is never closed", char::from(self.byte(start))))
    }

    /// Skips to the end of an op of unknown syntax: its location, or else the end of its line, unless brackets or
    /// punctuation carry it on.
    pub fn skip_statement(&mut self) -> Parsed<()> {
        let (mut last, mut has_types) = (0, false);
        loop {
            let end = self.at;
            let next = self.peek();
            let carried = matches!(last, b',' | b':' | b'=' | b'-')
                || matches!(next, b',' | b':' | b'=' | b'-' | b'(' | b'[')
                || next == b'{' && !self.sees("{-#")
                || ["ins", "outs", "else", "attributes"].iter().any(|word| self.sees(word));
            let new_line = self.since(end).contains(['\n', '\r']);
            let is_over = self.at_end() || matches!(next, b')' | b']' | b'}') || { *self }.eat_all(&["loc", "("]);
            // On one line, the next op begins where a value or an op's name follows a finished type.
            let names_op = |word: &str| word.contains('.') || matches!(word, "return" | "call");
            let starts_op =
                has_types && !b",:=-!#@^".contains(&last) && (next == b'%' || { *self }.word().is_some_and(names_op));
            has_types |= next == b':';
            if is_over || starts_op || new_line && !carried {
                self.at = end;
                return Ok(());
            }
            last = next;
            if matches!(next, b'(' | b'[' | b'{' | b'<') {
                self.skip_brackets()?;
            } else if self.word().is_none() {
                self.skip_token()?;
            }
        }
    }
}

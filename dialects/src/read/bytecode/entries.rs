//! Decodes each attribute and type once, on first use, and holds what the dialects' encodings share.
//!
//! Entries name each other by number, so a small file can describe a cycle, or a tree too large to print. Both are
//! refused. A location that grows like that is only forgotten, since long Python tracebacks do it honestly.

use super::cursor::{Cursor, member, utf8};
use super::file::{Entry, File};
use super::{builtin, damaged, shardy, stablehlo, vhlo};
use crate::ir::{Attr, DYNAMIC, Element, Literal, Loc, Type};
use crate::{Error, Result, limits};

/// The size of an entry once the entries it names are written out.
#[derive(Clone, Copy, Default)]
struct Extent {
    depth: usize,
    bytes: usize,
}

pub struct Entries<'a> {
    pub file: &'a File<'a>,
    attributes: Vec<Option<(Attr, Extent)>>,
    types: Vec<Option<(Type, Extent)>>,
    locations: Vec<Option<(Loc, Extent)>>,
    /// The entries being decoded, outermost first.
    open: Vec<Extent>,
}

impl<'a> Entries<'a> {
    pub fn new(file: &'a File<'a>) -> Self {
        let attributes = file.attributes.len();
        let types = vec![None; file.types.len()];
        Self { file, attributes: vec![None; attributes], types, locations: vec![None; attributes], open: Vec::new() }
    }

    fn include(&mut self, part: Extent) {
        if let Some(whole) = self.open.last_mut() {
            *whole = Extent { depth: whole.depth.max(part.depth + 1), bytes: whole.bytes.saturating_add(part.bytes) };
        }
    }

    /// `None` if the entry is too deep or too large.
    fn measured<T>(&mut self, decode: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<(T, Extent)>> {
        if self.open.len() >= limits::NESTING {
            return Ok(None);
        }
        self.open.push(Extent { depth: 0, bytes: 1 });
        let decoded = decode(self);
        let extent = self.open.pop().unwrap_or_default();
        let fits = extent.depth < limits::NESTING && extent.bytes <= self.file.length + limits::ALIAS_GROWTH;
        Ok(fits.then_some((decoded?, extent)))
    }

    pub fn attribute_at(&mut self, index: u64) -> Result<Attr> {
        let entry = member(&self.file.attributes, index, "attribute")?;
        let (attribute, extent) = match self.attributes[index as usize] {
            Some(known) => known,
            None => self.measured(|entries| entries.decode_attribute(entry))?.ok_or_else(too_large)?,
        };
        self.attributes[index as usize] = Some((attribute, extent));
        self.include(extent);
        Ok(attribute)
    }

    pub fn type_at(&mut self, index: u64) -> Result<Type> {
        let entry = member(&self.file.types, index, "type")?;
        let (ty, extent) = match self.types[index as usize] {
            Some(known) => known,
            None => self.measured(|entries| entries.decode_type(entry))?.ok_or_else(too_large)?,
        };
        self.types[index as usize] = Some((ty, extent));
        self.include(extent);
        Ok(ty)
    }

    pub fn location(&mut self, cursor: &mut Cursor) -> Result<Loc> {
        let index = cursor.unsigned()?;
        let entry = member(&self.file.attributes, index, "location")?;
        let forgotten = (Loc::unknown(), Extent::default());
        let (location, extent) = match self.locations[index as usize] {
            Some(known) => known,
            None if entry.dialect == "builtin" && entry.is_encoded => {
                // A location inside itself finds this.
                self.locations[index as usize] = Some(forgotten);
                self.measured(|entries| builtin::location(entries, &mut { entry.data }))?.unwrap_or(forgotten)
            }
            None => forgotten,
        };
        self.locations[index as usize] = Some((location, extent));
        self.include(extent);
        Ok(location)
    }

    fn decode_attribute(&mut self, entry: &Entry<'a>) -> Result<Attr> {
        let mut data = entry.data;
        if !entry.is_encoded {
            let text = self.spelled(&mut data)?;
            return dialect_body(text, '#', entry.dialect)
                .map_or_else(|| Attr::parse(text), |body| Ok(Attr::opaque(entry.dialect, body)));
        }
        let code = data.unsigned()?;
        let decoded = match entry.dialect {
            "builtin" => builtin::attribute(self, code, &mut data)?,
            "vhlo" => vhlo::attribute(self, code, &mut data)?,
            "stablehlo" => stablehlo::attribute(self, code, &mut data)?,
            "chlo" => stablehlo::chlo_attribute(code, &mut data)?,
            "sdy" => shardy::attribute(self, code, &mut data)?,
            _ => None,
        };
        finished(decoded, data, "an attribute", entry.dialect, code)
    }

    fn decode_type(&mut self, entry: &Entry<'a>) -> Result<Type> {
        let mut data = entry.data;
        if !entry.is_encoded {
            return Type::parse(self.spelled(&mut data)?);
        }
        let code = data.unsigned()?;
        let decoded = match entry.dialect {
            "builtin" => builtin::ty(self, code, &mut data)?,
            "vhlo" => vhlo::ty(self, code, &mut data)?,
            "stablehlo" if code == 0 => Some(Type::token()),
            _ => None,
        };
        finished(decoded, data, "a type", entry.dialect, code)
    }

    /// An entry stored as text, once it is known to be shallow enough for MLIR's parser.
    fn spelled(&mut self, data: &mut Cursor<'a>) -> Result<&'a str> {
        let text = data.terminated()?;
        let depths = text.replace("->", "").into_bytes().into_iter().scan(0usize, |depth, byte| {
            *depth = (*depth + usize::from(b"<[({".contains(&byte))).saturating_sub(b">])}".contains(&byte).into());
            Some(*depth)
        });
        let depth = depths.max().unwrap_or(0);
        self.include(Extent { depth, bytes: text.len() });
        if depth < limits::NESTING { Ok(text) } else { Err(too_large()) }
    }

    pub fn attribute(&mut self, cursor: &mut Cursor) -> Result<Attr> {
        self.attribute_at(cursor.unsigned()?)
    }

    pub fn optional_attribute(&mut self, cursor: &mut Cursor) -> Result<Option<Attr>> {
        let (index, is_present) = cursor.flagged()?;
        is_present.then(|| self.attribute_at(index)).transpose()
    }

    pub fn attributes(&mut self, cursor: &mut Cursor) -> Result<Vec<Attr>> {
        cursor.list(|cursor| self.attribute(cursor))
    }

    pub fn ty(&mut self, cursor: &mut Cursor) -> Result<Type> {
        self.type_at(cursor.unsigned()?)
    }

    pub fn types(&mut self, cursor: &mut Cursor) -> Result<Vec<Type>> {
        cursor.list(|cursor| self.ty(cursor))
    }

    pub fn string(&mut self, cursor: &mut Cursor) -> Result<&'a [u8]> {
        let string = *member(&self.file.strings, cursor.unsigned()?, "string")?;
        self.include(Extent { depth: 0, bytes: string.len() });
        Ok(string)
    }

    /// A string attribute that names something.
    pub fn name(&mut self, cursor: &mut Cursor) -> Result<&'static str> {
        utf8(self.attribute(cursor)?.as_bytes().ok_or_else(|| damaged("a name is not a string"))?)
    }

    pub fn dictionary(&mut self, cursor: &mut Cursor) -> Result<Attr> {
        let mut fields = cursor.list(|cursor| Ok((self.name(cursor)?, self.attribute(cursor)?)))?;
        fields.sort_by_key(|&(name, _)| name);
        if fields.windows(2).any(|pair| pair[0].0 == pair[1].0) || fields.iter().any(|(name, _)| name.is_empty()) {
            return Err(damaged("a dictionary has an empty or repeated key"));
        }
        Ok(Attr::dictionary(&fields))
    }

    pub fn integer(&mut self, cursor: &mut Cursor) -> Result<Attr> {
        let ty = self.ty(cursor)?;
        let width = match ty.as_element() {
            Some(element) if element.is_integer() || element.is_bool() => Some(element.bits()),
            _ if ty.to_string() == "index" => Some(64),
            _ => ty.to_string().trim_start_matches(['s', 'u']).strip_prefix('i').and_then(|bits| bits.parse().ok()),
        };
        let width =
            width.filter(|width| (1..=64).contains(width)).ok_or_else(|| damaged(format!("an integer is {ty}")))?;
        let bits = cursor.bits(width)? << (64 - width);
        let is_signed = ty.as_element().map_or_else(|| !ty.to_string().starts_with('u'), Element::is_signed);
        Ok(Attr::typed_int(if is_signed { bits as i64 >> (64 - width) } else { (bits >> (64 - width)) as i64 }, ty))
    }

    pub fn float(&mut self, cursor: &mut Cursor) -> Result<Attr> {
        let ty = self.ty(cursor)?;
        let element = ty.as_element().filter(|element| element.is_float());
        let element = element.ok_or_else(|| Error::new(format!("hloc has no floats of type {ty}")))?;
        Ok(Attr::float(element.decode(element.truncate(cursor.bits(element.bits())?)), ty))
    }

    pub fn tensor_type(&mut self, cursor: &mut Cursor, has_encoding: bool) -> Result<Type> {
        let encoding = has_encoding.then(|| self.attribute(cursor)).transpose()?;
        let (dims, element) = (cursor.integers()?, self.element_type(cursor)?);
        if dims.iter().any(|&size| size < 0 && size != DYNAMIC) {
            return Err(damaged("a tensor has a negative size"));
        }
        limits::check_shape(&dims, element.as_element().map_or(1, Element::bytes) as u64).map_err(Error::new)?;
        Ok(Type::tensor(&dims, element, encoding))
    }

    pub fn element_type(&mut self, cursor: &mut Cursor) -> Result<Type> {
        let ty = self.ty(cursor)?;
        let is_compound = ty.is_tensor() || ty.as_tuple().is_some() || ty.as_function().is_some() || ty == Type::none();
        if is_compound { Err(damaged(format!("{ty} is no element type"))) } else { Ok(ty) }
    }

    pub fn complex_type(&mut self, cursor: &mut Cursor) -> Result<Type> {
        Type::parse(&format!("complex<{}>", self.ty(cursor)?))
    }
}

/// What follows the dialect's name in `#dialect.body` or `#dialect<body>`.
fn dialect_body<'t>(text: &'t str, sigil: char, dialect: &str) -> Option<&'t str> {
    let rest = text.strip_prefix(sigil)?.strip_prefix(dialect).filter(|_| !matches!(dialect, "builtin" | "arith"))?;
    rest.strip_prefix('.').or_else(|| rest.strip_prefix('<')?.strip_suffix('>'))
}

fn too_large() -> Error {
    Error::new(format!("an attribute or a type grows too large, or {}", limits::too_deep()))
}

fn finished<T>(decoded: Option<T>, data: Cursor, what: &str, dialect: &str, code: u64) -> Result<T> {
    match decoded {
        Some(decoded) if data.is_empty() => Ok(decoded),
        Some(_) => Err(damaged(format!("{what} of the `{dialect}` dialect has bytes left over"))),
        None => Err(unreadable(format!("{what} of the `{dialect}` dialect (number {code})"))),
    }
}

pub fn unreadable(what: String) -> Error {
    Error::new(format!("it holds {what} that hloc cannot decode"))
        .note("save the module as text, or as a portable StableHLO artifact")
}

/// A constant from MLIR's raw storage. Only booleans and the narrowest types are copied on the way.
pub fn dense(ty: Type, raw: &[u8]) -> Result<Attr> {
    let Some(shape) = ty.shape().filter(|shape| shape.is_static()) else {
        return Err(Error::new(format!("hloc has no constants of type {ty}")));
    };
    let count = shape.count() as usize;
    let literal = match (shape.element, raw) {
        _ if count == 0 => Literal::from_bytes(&shape, &[]),
        (Element::I1, [0 | 0xff]) => Literal::from_bytes(&shape, raw),
        // Booleans are eight to a byte, but for a while MLIR wrote one to a byte.
        (Element::I1, _) if raw.len() == count.div_ceil(8) => {
            Literal::from_bits(&shape, (0..count).map(|index| u64::from(raw[index / 8] >> (index % 8) & 1)))
        }
        _ if [shape.element.bytes(), shape.bytes()].contains(&(raw.len() as i64)) => Literal::from_bytes(&shape, raw),
        _ => return Err(damaged(format!("a constant of type {ty} has {} bytes", raw.len()))),
    };
    Ok(literal.attr())
}

//! A bytecode file split into its tables. Nothing is decoded or copied yet.

use super::cursor::{Cursor, member, utf8};
use super::{MAGIC, NEWEST_VERSION, OLDEST_VERSION, damaged};
use crate::{Error, Result};

/// The version of the format that brought each feature.
pub mod since {
    pub const DIALECT_VERSIONS: u64 = 1;
    pub const REGION_SECTIONS: u64 = 2;
    pub const USE_ORDERS: u64 = 3;
    pub const OPTIONAL_LOCATIONS: u64 = 4;
    pub const PROPERTIES: u64 = 5;
}

const NEWEST_FORMAT: u64 = 6;

pub struct OpName<'a> {
    pub dialect: &'a str,
    pub name: &'a str,
    /// The writer stores the properties of an op it does not know as one dictionary.
    pub was_registered: bool,
}

/// An attribute or a type.
pub struct Entry<'a> {
    pub dialect: &'a str,
    /// Otherwise `data` is its text.
    pub is_encoded: bool,
    pub data: Cursor<'a>,
}

#[derive(Default)]
pub struct File<'a> {
    pub length: usize,
    pub format: u64,
    pub strings: Vec<&'a [u8]>,
    dialects: Vec<&'a str>,
    pub op_names: Vec<OpName<'a>>,
    pub attributes: Vec<Entry<'a>>,
    pub types: Vec<Entry<'a>>,
    pub properties: Vec<Cursor<'a>>,
    /// The name and the encoded blob of each of the dialects' resources.
    pub resources: Vec<(&'a str, Cursor<'a>)>,
    pub ir: Cursor<'a>,
}

impl<'a> File<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let mut cursor = Cursor::new(bytes);
        cursor.take(MAGIC.len() as u64)?;
        let mut file = Self { length: bytes.len(), format: cursor.unsigned()?, ..Self::default() };
        check_versions(file.format, cursor.terminated()?)?;

        let mut sections = [None; 9];
        while !cursor.is_empty() {
            let (number, contents) = cursor.section()?;
            match sections.get_mut(usize::from(number)) {
                Some(slot @ None) => *slot = Some(contents),
                _ => return Err(damaged(format!("section {number} is unknown or repeated"))),
            }
        }
        let [strings, dialects, entries, entry_sizes, ir, resources, resource_sizes, _, properties] = sections;
        let needed = |section: Option<Cursor<'a>>| section.ok_or_else(|| damaged("a section is missing"));
        file.read_strings(needed(strings)?)?;
        file.read_dialects(needed(dialects)?)?;
        file.read_entries(needed(entry_sizes)?, needed(entries)?)?;
        if let Some(sizes) = resource_sizes {
            file.read_resources(sizes, needed(resources)?)?;
        }
        if let Some(mut properties) = properties.filter(|section| !section.is_empty()) {
            file.properties = properties.list(Cursor::blob)?;
        }
        file.ir = needed(ir)?;
        Ok(file)
    }

    fn name(&self, index: u64) -> Result<&'a str> {
        utf8(member(&self.strings, index, "string")?)
    }

    fn dialect(&self, section: &mut Cursor) -> Result<&'a str> {
        member(&self.dialects, section.unsigned()?, "dialect").copied()
    }

    /// The lengths come last to first, and count a closing zero.
    fn read_strings(&mut self, mut section: Cursor<'a>) -> Result<()> {
        for length in section.list(Cursor::unsigned)?.into_iter().rev() {
            let (_, text) = section.take(length)?.rest().split_last().ok_or_else(|| damaged("a string has no end"))?;
            self.strings.push(text);
        }
        Ok(())
    }

    fn read_dialects(&mut self, mut section: Cursor<'a>) -> Result<()> {
        let format = self.format;
        let flagged_since = |version: u64, section: &mut Cursor| match format >= version {
            true => section.flagged().map(|(index, flag)| (index, Some(flag))),
            false => section.unsigned().map(|index| (index, None)),
        };
        for _ in 0..section.count()? {
            let (name, has_version) = flagged_since(since::DIALECT_VERSIONS, &mut section)?;
            if has_version == Some(true) {
                section.section()?;
            }
            self.dialects.push(self.name(name)?);
        }
        if format >= since::OPTIONAL_LOCATIONS {
            let _op_count = section.unsigned()?;
        }
        while !section.is_empty() {
            let dialect = self.dialect(&mut section)?;
            for _ in 0..section.count()? {
                let (name, registered) = flagged_since(since::PROPERTIES, &mut section)?;
                self.op_names.push(OpName {
                    dialect,
                    name: self.name(name)?,
                    was_registered: registered != Some(false),
                });
            }
        }
        Ok(())
    }

    fn read_entries(&mut self, mut sizes: Cursor<'a>, mut data: Cursor<'a>) -> Result<()> {
        let (attribute_count, type_count) = (sizes.count()?, sizes.count()?);
        while !sizes.is_empty() {
            let dialect = self.dialect(&mut sizes)?;
            for _ in 0..sizes.count()? {
                let (size, is_encoded) = sizes.flagged()?;
                self.attributes.push(Entry { dialect, is_encoded, data: data.take(size)? });
            }
        }
        if self.attributes.len() != attribute_count + type_count {
            return Err(damaged("the attributes and types are not as many as announced"));
        }
        self.types = self.attributes.split_off(attribute_count);
        Ok(())
    }

    fn read_resources(&mut self, mut sizes: Cursor<'a>, mut data: Cursor<'a>) -> Result<()> {
        // Other tools' groups come first; attributes can name only the dialects' own.
        let foreign_groups = sizes.count()?;
        let mut group = 0;
        while !sizes.is_empty() {
            let _owner = sizes.unsigned()?;
            for _ in 0..sizes.count()? {
                let (name, size, _kind) = (self.name(sizes.unsigned()?)?, sizes.unsigned()?, sizes.byte()?);
                let contents = data.take(size)?;
                if group >= foreign_groups {
                    self.resources.push((name, contents));
                }
            }
            group += 1;
        }
        Ok(())
    }
}

fn check_versions(format: u64, producer: &str) -> Result<()> {
    let dotted = |version: [u32; 3]| version.map(|part| part.to_string()).join(".");
    let (oldest, newest) = (dotted(OLDEST_VERSION), dotted(NEWEST_VERSION));
    let parts = |text: &str| text.split('.').map(|part| part.parse().ok()).collect::<Option<Vec<u32>>>();
    let version =
        producer.strip_prefix("StableHLO_v").and_then(parts).and_then(|parts| <[u32; 3]>::try_from(parts).ok());
    // A patch release changes no op.
    if let Some(version) = version.filter(|version| version[..2] > NEWEST_VERSION[..2]) {
        let message = format!("it is StableHLO {}, and this hloc reads {oldest} to {newest}", dotted(version));
        return Err(
            Error::new(message).note(format!("serialize it for version {newest}, save it as text, or update hloc"))
        );
    }
    if format > NEWEST_FORMAT {
        let message = format!("it is MLIR bytecode of version {format}, and this hloc reads 0 to {NEWEST_FORMAT}");
        return Err(Error::new(message).note("save it as text, or update hloc"));
    }
    Ok(())
}

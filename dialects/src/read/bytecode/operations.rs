//! The IR section: ops, regions, blocks, and the numbering of values.

use super::cursor::{Cursor, member};
use super::entries::Entries;
use super::file::{File, OpName, since};
use super::{damaged, properties, upgrade};
use crate::ir::{Block, Loc, Op, Region, Value};
use crate::read::draft::Draft;
use crate::{Error, Result, limits};

const HAS_ATTRIBUTES: u8 = 1;
const HAS_RESULTS: u8 = 2;
const HAS_OPERANDS: u8 = 4;
const HAS_SUCCESSORS: u8 = 8;
const HAS_REGIONS: u8 = 16;
const HAS_USE_ORDERS: u8 = 32;
const HAS_PROPERTIES: u8 = 64;

/// The values that can be named. Each open region owns a run of numbers, which it fills in order.
#[derive(Default)]
struct Scope {
    values: Vec<Option<Value>>,
    next: usize,
}

impl Scope {
    fn define(&mut self, value: Value) -> Result<()> {
        *self.values.get_mut(self.next).ok_or_else(|| damaged("a region has more values than announced"))? =
            Some(value);
        self.next += 1;
        Ok(())
    }
}

struct Reader<'a> {
    file: &'a File<'a>,
    entries: Entries<'a>,
    scope: Scope,
    depth: usize,
    /// For the ops that the file gives no place.
    whole_file: Loc,
    /// How many more values the file could hold.
    unannounced: usize,
    /// Holds each region until its op exists, so that a failure frees everything with the context.
    unfinished: Block,
}

pub fn read_module(name: &str, file: &File) -> Result<Op> {
    let whole_file = Loc::file(name, 0, 0);
    let (outer, unfinished) = (Op::new_module(whole_file), Op::new_module(Loc::unknown()).body());
    let entries = Entries::new(file);
    let mut reader =
        Reader { file, entries, scope: Scope::default(), depth: 0, whole_file, unannounced: file.length, unfinished };
    reader.block(&mut { file.ir }, outer.body(), "builtin")?;
    if let [inner] = outer.body().ops()[..]
        && inner.name() == "builtin.module"
        && inner.regions().len() == 1
    {
        inner.attrs().into_iter().for_each(|(name, value)| outer.set_attr(name, value));
        inner.blocks().into_iter().flat_map(Block::ops).for_each(|op| outer.body().append(op));
        outer.set_loc(inner.loc());
        inner.erase();
    }
    Ok(outer)
}

impl Reader<'_> {
    fn block(&mut self, data: &mut Cursor, block: Block, parent: &str) -> Result<()> {
        let (op_count, has_arguments) = data.flagged()?;
        if has_arguments {
            let count = data.count()?;
            for _ in 0..count {
                let has_flag = self.file.format >= since::OPTIONAL_LOCATIONS;
                let (ty, has_location) = if has_flag { data.flagged()? } else { (data.unsigned()?, true) };
                let loc = if has_location { self.entries.location(data)? } else { Loc::unknown() };
                self.scope.define(block.add_argument(self.entries.type_at(ty)?, loc))?;
            }
            if self.file.format >= since::USE_ORDERS && data.byte()? != 0 {
                skip_use_orders(data, count)?;
            }
        }
        (0..data.fitting(op_count)?).try_for_each(|_| self.op(data, block, parent))
    }

    fn op(&mut self, data: &mut Cursor, block: Block, parent: &str) -> Result<()> {
        let name = member(&self.file.op_names, data.unsigned()?, "op")?;
        let mask = data.byte()?;
        let mut draft = self.header(data, name, mask)?;
        if mask & HAS_REGIONS != 0 {
            draft.regions = self.regions(data, name.name)?;
        }
        let results = match (draft.name.as_str(), &draft.operands[..]) {
            // These stand between VHLO's types and the builtin ones, which are now the same.
            ("builtin.unrealized_conversion_cast", &[value]) if draft.results == [value.ty()] => vec![value],
            _ if name.dialect == "vhlo" => upgrade::to_stablehlo(draft, name.name, parent)?.append_to(block)?.results(),
            _ => draft.append_to(block)?.results(),
        };
        results.into_iter().try_for_each(|value| self.scope.define(value))
    }

    /// Everything of an op but its regions.
    fn header(&mut self, data: &mut Cursor, name: &OpName, mask: u8) -> Result<Draft> {
        let loc = self.entries.location(data)?;
        let loc = if loc == Loc::unknown() { self.whole_file } else { loc };
        let mut attributes = Vec::new();
        if mask & HAS_ATTRIBUTES != 0 {
            let dictionary = self.entries.attribute(data)?.as_dictionary();
            attributes = dictionary.ok_or_else(|| damaged("an op's attributes are no dictionary"))?;
        }
        if mask & HAS_PROPERTIES != 0 {
            let stored = *member(&self.file.properties, data.unsigned()?, "property")?;
            let properties = properties::read(&mut self.entries, name, stored)?;
            attributes.retain(|(name, _)| properties.iter().all(|(property, _)| property != name));
            attributes.extend(properties);
        }
        let results = if mask & HAS_RESULTS != 0 { self.entries.types(data)? } else { Vec::new() };
        let operand = |data: &mut Cursor| {
            member(&self.scope.values, data.unsigned()?, "value")?.ok_or_else(|| damaged("a value is used too early"))
        };
        let operands = if mask & HAS_OPERANDS != 0 { data.list(operand)? } else { Vec::new() };
        if mask & HAS_SUCCESSORS != 0 {
            return Err(Error::at(loc, "hloc takes no branches between blocks"));
        }
        if mask & HAS_USE_ORDERS != 0 && self.file.format >= since::USE_ORDERS {
            skip_use_orders(data, results.len())?;
        }
        let attributes = attributes.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        Ok(Draft {
            name: format!("{}.{}", name.dialect, name.name),
            operands,
            results,
            attributes,
            regions: Vec::new(),
            loc,
        })
    }

    fn regions(&mut self, data: &mut Cursor, parent: &str) -> Result<Vec<Region>> {
        if self.depth >= limits::NESTING {
            return Err(Error::new(limits::too_deep()));
        }
        let (count, is_isolated) = data.flagged()?;
        let mut section =
            (is_isolated && self.file.format >= since::REGION_SECTIONS).then(|| data.section()).transpose()?;
        let data = section.as_mut().map_or(data, |(_, contents)| contents);
        let outer = is_isolated.then(|| std::mem::take(&mut self.scope));
        let empty: Vec<Region> = (0..data.fitting(count)?).map(|_| Region::new(&[])).collect();
        let holder = Op::new("hloc.unfinished", Loc::unknown(), &[], &[], &[], &empty);
        self.unfinished.append(holder);
        self.depth += 1;
        holder.regions().into_iter().try_for_each(|region| self.region(data, region, parent))?;
        self.depth -= 1;
        if let Some(outer) = outer {
            self.scope = outer;
        }
        Ok(holder.regions().into_iter().map(Region::take).collect())
    }

    fn region(&mut self, data: &mut Cursor, region: Region, parent: &str) -> Result<()> {
        match data.unsigned()? {
            0 => return Ok(()),
            1 => {}
            _ => return Err(Error::new("hloc takes no region with several blocks")),
        }
        let count = data.count()?;
        self.unannounced =
            self.unannounced.checked_sub(count).ok_or_else(|| damaged("it announces too many values"))?;
        let (start, outer_next) = (self.scope.values.len(), self.scope.next);
        self.scope.values.resize(start + count, None);
        self.scope.next = start;
        let block = Block::new(&[], Loc::unknown());
        region.append(block);
        self.block(data, block, parent)?;
        self.scope.values.truncate(start);
        self.scope.next = outer_next;
        Ok(())
    }
}

/// The order of each value's uses, which means nothing to hloc.
fn skip_use_orders(data: &mut Cursor, values: usize) -> Result<()> {
    for _ in 0..if values > 1 { data.count()? } else { 1 } {
        if values > 1 {
            data.unsigned()?;
        }
        let (length, _) = data.flagged()?;
        (0..length).try_for_each(|_| data.unsigned().map(drop))?;
    }
    Ok(())
}

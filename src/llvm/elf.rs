//! Joins the parts of a module and its large constants into one ELF object, with no linker.
//!
//! Hidden symbols, through which the parts reach each other, become local. Constants are streamed from where they
//! lie: through LLVM they would be copied three times.

use std::collections::HashMap;
use std::io::Write;

use anyhow::{Context, Result, bail};
use object::read::elf::ElfFile64;
use object::write::{self, SectionId, SymbolId, SymbolSection};
use object::{
    Endianness, Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionFlags, SectionKind, SymbolFlags,
    SymbolKind, SymbolScope, elf,
};

use crate::target::{Arch, Machine, Os};

/// A constant that bypasses LLVM.
pub(crate) struct Blob<'a> {
    pub name: String,
    pub bytes: &'a [u8],
}

const BLOB_ALIGNMENT: u64 = 64;

pub(super) fn can_merge(machine: &Machine) -> bool {
    machine.os == Os::Linux && matches!(machine.arch, Arch::X86_64 | Arch::Aarch64)
}

type Part<'a> = ElfFile64<'a, Endianness>;

/// Where each section of a part went: a section of the whole, and an offset in it.
type Placement = HashMap<object::SectionIndex, (SectionId, u64)>;

struct Merged<'a> {
    object: write::Object<'a>,
    sections: HashMap<Vec<u8>, SectionId>,
    symbols: HashMap<Vec<u8>, SymbolId>,
}

pub(super) fn merge(parts: &[Vec<u8>], blobs: &[Blob], out: &mut dyn Write) -> Result<()> {
    let parts = parts.iter().map(|bytes| Part::parse(bytes.as_slice())).collect::<Result<Vec<_>, _>>()?;
    let object = write::Object::new(object::BinaryFormat::Elf, parts[0].architecture(), Endianness::Little);
    let mut merged = Merged { object, sections: HashMap::new(), symbols: HashMap::new() };
    let placements = parts.iter().map(|part| merged.add_part(part)).collect::<Result<Vec<_>>>()?;
    blobs.iter().for_each(|blob| merged.add_blob(blob));
    for (part, placement) in parts.iter().zip(&placements) {
        merged.add_relocations(part, placement)?;
    }
    Ok(merged.object.write_stream(out).map_err(|error| std::io::Error::other(error.to_string()))?)
}

impl<'a> Merged<'a> {
    fn add_part(&mut self, part: &Part) -> Result<Placement> {
        let mut placement = Placement::new();
        for section in part.sections().filter(|section| section.kind() != SectionKind::Metadata) {
            let SectionFlags::Elf { sh_flags } = section.flags() else { unreachable!("the part is ELF") };
            let name = section.name_bytes()?;
            let id = *self.sections.entry(name.to_vec()).or_insert_with(|| {
                let id = self.object.add_section(Vec::new(), name.to_vec(), section.kind());
                let sh_flags = sh_flags & !u64::from(elf::SHF_MERGE | elf::SHF_STRINGS);
                self.object.section_mut(id).flags = SectionFlags::Elf { sh_flags };
                id
            });
            let alignment = section.align().max(1);
            let offset = match section.kind().is_bss() {
                true => self.object.append_section_bss(id, section.size(), alignment),
                false => self.object.append_section_data(id, section.data()?, alignment),
            };
            placement.insert(section.index(), (id, offset));
        }
        for symbol in part.symbols().filter(|symbol| symbol.is_global()) {
            if let Some(&(section, offset)) = symbol.section_index().and_then(|index| placement.get(&index)) {
                let id = self.symbol(symbol.name_bytes()?);
                let merged = self.object.symbol_mut(id);
                merged.kind = symbol.kind();
                merged.scope = match symbol.scope() {
                    SymbolScope::Dynamic => SymbolScope::Dynamic,
                    _ => SymbolScope::Compilation,
                };
                self.object.set_symbol_data(id, section, offset + symbol.address(), symbol.size());
            }
        }
        // Locals are only for debuggers and profilers: relocations name them by section and offset.
        for symbol in part.symbols().filter(|symbol| symbol.is_local() && symbol.kind() == SymbolKind::Text) {
            if let Some(&(section, offset)) = symbol.section_index().and_then(|index| placement.get(&index)) {
                let id = self.symbol(symbol.name_bytes()?);
                self.define_local(id, SymbolKind::Text, (section, offset + symbol.address()), symbol.size());
            }
        }
        Ok(placement)
    }

    fn add_blob(&mut self, blob: &Blob<'a>) {
        let name = [b".rodata.", blob.name.as_bytes()].concat();
        let section = self.object.add_section(Vec::new(), name, SectionKind::ReadOnlyData);
        self.object.set_section_data(section, blob.bytes, BLOB_ALIGNMENT);
        let id = self.symbol(blob.name.as_bytes());
        self.define_local(id, SymbolKind::Data, (section, 0), blob.bytes.len() as u64);
    }

    fn define_local(&mut self, id: SymbolId, kind: SymbolKind, (section, offset): (SectionId, u64), size: u64) {
        let symbol = self.object.symbol_mut(id);
        (symbol.kind, symbol.scope) = (kind, SymbolScope::Compilation);
        self.object.set_symbol_data(id, section, offset, size);
    }

    fn add_relocations(&mut self, part: &Part, placement: &Placement) -> Result<()> {
        for section in part.sections() {
            let Some(&(id, base)) = placement.get(&section.index()) else { continue };
            for (offset, relocation) in section.relocations() {
                let RelocationTarget::Symbol(index) = relocation.target() else { bail!("a relocation has no symbol") };
                let target = part.symbol_by_index(index)?;
                let (symbol, shift) = if target.is_global() {
                    (self.symbol(target.name_bytes()?), 0)
                } else {
                    let home = target.section_index().and_then(|index| placement.get(&index));
                    let &(section, start) = home.context("a local symbol has no section")?;
                    (self.object.section_symbol(section), start + target.address())
                };
                let (addend, flags) = (relocation.addend() + shift as i64, relocation.flags());
                self.object.add_relocation(id, write::Relocation { offset: base + offset, symbol, addend, flags })?;
            }
        }
        Ok(())
    }

    /// The symbol of this name, undefined until somebody defines it.
    fn symbol(&mut self, name: &[u8]) -> SymbolId {
        *self.symbols.entry(name.to_vec()).or_insert_with(|| {
            self.object.add_symbol(write::Symbol {
                name: name.to_vec(),
                value: 0,
                size: 0,
                kind: SymbolKind::Unknown,
                scope: SymbolScope::Dynamic,
                weak: false,
                section: SymbolSection::Undefined,
                flags: SymbolFlags::None,
            })
        })
    }
}

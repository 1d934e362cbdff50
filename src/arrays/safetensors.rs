//! Reads and writes `.safetensors`.

use std::io::{BufWriter, Read, Write};

use anyhow::{Context, Result, anyhow, ensure};
use hloc_dialects::ir::Element;
use safetensors::Dtype as Stored;
use safetensors::tensor::{Metadata, TensorInfo};

use super::{Array, Buffer, Dtype};

const TYPES: [(Stored, Element); 19] = [
    (Stored::BOOL, Element::I1),
    (Stored::I8, Element::I8),
    (Stored::I16, Element::I16),
    (Stored::I32, Element::I32),
    (Stored::I64, Element::I64),
    (Stored::U8, Element::U8),
    (Stored::U16, Element::U16),
    (Stored::U32, Element::U32),
    (Stored::U64, Element::U64),
    (Stored::F8_E4M3, Element::F8E4M3FN),
    (Stored::F8_E4M3FNUZ, Element::F8E4M3FNUZ),
    (Stored::F8_E5M2, Element::F8E5M2),
    (Stored::F8_E5M2FNUZ, Element::F8E5M2FNUZ),
    (Stored::F8_E8M0, Element::F8E8M0FNU),
    (Stored::BF16, Element::BF16),
    (Stored::F16, Element::F16),
    (Stored::F32, Element::F32),
    (Stored::F64, Element::F64),
    (Stored::C64, Element::C64),
];

/// A file starts with the length of its header, which is a JSON object.
pub(super) fn recognizes(start: &[u8]) -> bool {
    matches!(start, [_, _, _, _, 0, 0, 0, 0, b'{', ..])
}

/// Writers sort arrays by type and name, so keys that only differ in a last number go by that, and others as they lie.
pub(super) fn read(mut file: impl Read, length: u64) -> Result<Vec<Array>> {
    let mut size = [0; 8];
    file.read_exact(&mut size)?;
    let header_bytes = u64::from_le_bytes(size);
    let present =
        length.checked_sub(8 + header_bytes).with_context(|| format!("the header claims {header_bytes} bytes"))?;
    let mut header = vec![0; header_bytes as usize];
    file.read_exact(&mut header)?;
    // Parsing also checks that the arrays follow each other and have the sizes of their shapes.
    let metadata: Metadata = serde_json::from_slice(&header).context("the .safetensors header is damaged")?;
    let needed = metadata.data_len() as u64;
    ensure!(needed == present, "the arrays need {needed} bytes, but the file holds {present}");

    let mut arrays = Vec::new();
    for key in metadata.offset_keys() {
        let info = metadata.info(&key).expect("a listed key");
        let element = TYPES.iter().find(|(stored, _)| *stored == info.dtype).map(|&(_, element)| element);
        let name = key.escape_debug();
        let element =
            element.with_context(|| format!("`{name}` is of the type {}, which hloc does not read", info.dtype))?;
        let dims = info.shape.iter().map(|&size| i64::try_from(size).ok()).collect::<Option<Vec<_>>>();
        let dims = dims.filter(|dims| dims.len() <= 64).with_context(|| format!("`{name}` has an impossible shape"))?;
        let mut data = Buffer::zeroed(info.data_offsets.1 - info.data_offsets.0)?;
        file.read_exact(&mut data).context("the data is cut short")?;
        if element.is_bool() {
            data.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
        }
        arrays.push(Array { key, dtype: Dtype::of(element), dims, data });
    }
    let stem = |array: &Array| array.key.trim_end_matches(|letter: char| letter.is_ascii_digit()).to_owned();
    if arrays.iter().all(|array| stem(array) == stem(&arrays[0])) {
        arrays.sort_by_key(|array| (array.key.len(), array.key.clone()));
    }
    Ok(arrays)
}

pub(super) fn write(out: impl Write, mut arrays: Vec<(String, &Array)>) -> Result<()> {
    let (mut infos, mut end) = (Vec::new(), 0);
    // The widest first, so that each is aligned.
    arrays.sort_by_key(|(_, array)| std::cmp::Reverse(array.dtype.size));
    for (name, array) in &arrays {
        let found = TYPES.iter().find(|(_, element)| Some(*element) == array.dtype.element());
        let &(dtype, _) = found.ok_or_else(|| anyhow!("a .safetensors file cannot hold a {array}; use an .npz"))?;
        let (shape, start) = (array.dims.iter().map(|&size| size as usize).collect(), end);
        end += array.data.len();
        infos.push((name.clone(), TensorInfo { dtype, shape, data_offsets: (start, end) }));
    }
    let mut header = serde_json::to_vec(&Metadata::new(None, infos)?)?;
    header.resize(header.len().next_multiple_of(8), b' ');
    let mut out = BufWriter::new(out);
    out.write_all(&[&(header.len() as u64).to_le_bytes(), &header[..]].concat())?;
    arrays.iter().try_for_each(|(_, array)| out.write_all(&array.data))?;
    Ok(out.flush()?)
}

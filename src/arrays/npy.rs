//! Reads and writes `.npy` and `.npz`. No size in a file is believed until the file is long enough to hold it.

use std::fs::File;
use std::io::{BufWriter, Cursor, Read, Seek, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::{Array, Buffer, Dtype};

const MAGIC: &[u8; 6] = b"\x93NUMPY";
const LONGEST_HEADER: usize = 1 << 16;
/// Deflate cannot shrink anything further than this.
const BEST_COMPRESSION: u64 = 1032;

/// The arrays of an `.npz` or a `.safetensors`, in its order, or the one array of an `.npy`. They are told apart by content.
pub fn read_file(path: &Path) -> Result<Vec<Array>> {
    let read = || {
        let mut file = File::open(path)?;
        let metadata = file.metadata()?;
        if metadata.is_file() {
            return read_arrays(file, metadata.len());
        }
        let mut bytes = Vec::new();
        let length = file.read_to_end(&mut bytes)?;
        read_arrays(Cursor::new(bytes), length as u64)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

pub fn read_arrays(mut file: impl Read + Seek, length: u64) -> Result<Vec<Array>> {
    let mut start = Vec::new();
    file.by_ref().take(9).read_to_end(&mut start)?;
    ensure!(start.len() >= 2, "the file is too short to be an .npy or .npz");
    file.rewind()?;
    if super::safetensors::recognizes(&start) {
        return super::safetensors::read(file, length);
    }
    if !start.starts_with(b"PK") {
        return Ok(vec![read_npy(file, length)?]);
    }
    let mut archive = ZipArchive::new(std::io::BufReader::new(file)).context("the .npz is damaged")?;
    let (members, mut unclaimed) = (0..archive.len(), length);
    let read_member = |index| {
        let mut member = archive.by_index(index).context("the .npz is damaged")?;
        let (name, size, packed) = (member.name().escape_debug().to_string(), member.size(), member.compressed_size());
        ensure!(
            packed <= unclaimed && size <= packed.saturating_mul(BEST_COMPRESSION),
            "`{name}` claims {size} bytes, more than the file can hold"
        );
        unclaimed -= packed;
        let array = read_npy(&mut member, size).with_context(|| format!("in `{name}`"))?;
        // The checksum is tested when the end is reached.
        let extra = member.read(&mut [0]).with_context(|| format!("in `{name}`"))?;
        ensure!(extra == 0, "`{name}` is longer than it claims");
        Ok(Array { key: member.name().trim_end_matches(".npy").to_owned(), ..array })
    };
    members.map(read_member).collect()
}

fn read_npy(mut file: impl Read, length: u64) -> Result<Array> {
    let mut start = [0; 8];
    ensure!(
        file.read_exact(&mut start).is_ok() && start.starts_with(MAGIC),
        "this is not an .npy or .npz file, nor a .safetensors"
    );
    let width = match start[6] {
        1 => 2,
        2 | 3 => 4,
        version => bail!(".npy version {version} is newer than 3, the last that hloc reads"),
    };
    let mut header_length = [0; 4];
    file.read_exact(&mut header_length[..width]).context("the header is cut short")?;
    let header_length = u32::from_le_bytes(header_length) as usize;
    ensure!(header_length <= LONGEST_HEADER, "the header claims {header_length} bytes");
    let mut text = vec![0; header_length];
    file.read_exact(&mut text).context("the header is cut short")?;
    let Header { dtype, big_endian, fortran_order, dims } = Header::parse(&String::from_utf8_lossy(&text))?;

    let present = length.saturating_sub((8 + width + header_length) as u64);
    let needed = dims.iter().try_fold(dtype.size as u64, |bytes, &dim| bytes.checked_mul(dim as u64));
    let needed = needed.with_context(|| format!("the size of the shape {dims:?} overflows"))?;
    ensure!(needed == present, "the shape {dims:?} needs {needed} bytes, but the file holds {present}");
    let mut data = Buffer::zeroed(needed as usize)?;
    file.read_exact(&mut data).context("the data is cut short or damaged")?;

    if big_endian && dtype.kind != 'V' {
        data.chunks_exact_mut(if dtype.kind == 'c' { dtype.size / 2 } else { dtype.size }).for_each(<[u8]>::reverse);
    }
    if dtype.kind == 'b' {
        data.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
    }
    if fortran_order && dims.len() > 1 && needed > 0 {
        data = to_row_major(&data, &dims, dtype.size)?;
    }
    Ok(Array { key: String::new(), dtype, dims, data })
}

fn to_row_major(columns: &[u8], dims: &[i64], size: usize) -> Result<Buffer> {
    let mut rows = Buffer::zeroed(columns.len())?;
    let strides: Vec<_> =
        dims.iter().scan(size, |stride, &dim| Some(std::mem::replace(stride, *stride * dim as usize))).collect();
    let (mut index, mut offset) = (vec![0; dims.len()], 0);
    for element in rows.chunks_exact_mut(size) {
        element.copy_from_slice(&columns[offset..offset + size]);
        for axis in (0..dims.len()).rev() {
            index[axis] += 1;
            offset += strides[axis];
            if index[axis] < dims[axis] {
                break;
            }
            offset -= strides[axis] * dims[axis] as usize;
            index[axis] = 0;
        }
    }
    Ok(rows)
}

struct Header {
    dtype: Dtype,
    big_endian: bool,
    fortran_order: bool,
    dims: Vec<i64>,
}

impl Header {
    /// Reads a Python dictionary such as `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`.
    fn parse(text: &str) -> Result<Self> {
        let text = text.replace('"', "'");
        let field = |name: &str| {
            let value = text.split_once(&format!("'{name}'")).and_then(|(_, rest)| rest.trim_start().strip_prefix(':'));
            value.map(str::trim_start).with_context(|| format!("the header has no `{name}`"))
        };
        let descr = field("descr")?.strip_prefix('\'').and_then(|rest| rest.split_once('\''));
        let (descr, _) = descr.context("structured arrays are not supported; save each field as an array")?;
        let mut letters = descr.trim_start_matches(['<', '>', '|', '=']).chars();
        let dtype = match (letters.next(), letters.as_str().parse()) {
            (Some('O'), _) => bail!("the array holds Python objects; save each argument as an array of numbers"),
            (Some(kind @ 'b'), Ok(size @ 1))
            | (Some(kind @ ('i' | 'u' | 'f')), Ok(size @ (1 | 2 | 4 | 8)))
            | (Some(kind @ 'c'), Ok(size @ (8 | 16)))
            | (Some(kind @ 'V'), Ok(size @ (1 | 2))) => Dtype { kind, size, opaque: None },
            _ => bail!("the NumPy type `{}` has no counterpart in StableHLO", descr.escape_debug()),
        };
        let order = field("fortran_order")?;
        ensure!(order.starts_with("True") || order.starts_with("False"), "`fortran_order` is neither True nor False");
        let shape = field("shape")?.strip_prefix('(').and_then(|rest| rest.split_once(')'));
        let sizes = shape.context("the header's shape is not a tuple")?.0.split(',').map(str::trim);
        // Python 2 wrote `3L`.
        let parse = |size: &str| size.trim_end_matches('L').parse().ok().filter(|&size: &i64| size >= 0);
        let dims: Option<Vec<_>> = sizes.filter(|size| !size.is_empty()).map(parse).collect();
        let dims = dims.filter(|dims| dims.len() <= 64).context("the header's shape is not a short list of sizes")?;
        Ok(Self { dtype, big_endian: descr.starts_with('>'), fortran_order: order.starts_with("True"), dims })
    }
}

pub fn write_npy(mut out: impl Write, array: &Array) -> Result<()> {
    let Dtype { kind, size, .. } = array.dtype;
    let order = if size == 1 { '|' } else { '<' };
    let dims: String = array.dims.iter().map(|dim| format!("{dim}, ")).collect();
    let header = format!("{{'descr': '{order}{kind}{size}', 'fortran_order': False, 'shape': ({dims}), }}");
    let length = (header.len() + 11).next_multiple_of(64) - 10;
    let header = format!("{header:<0$}\n", length - 1);
    out.write_all(&[MAGIC.as_slice(), &[1, 0], &(length as u16).to_le_bytes(), header.as_bytes()].concat())?;
    Ok(out.write_all(&array.data)?)
}

/// An `.npz` with these names.
pub fn write_named<'a>(out: impl Write + Seek, arrays: impl Iterator<Item = (String, &'a Array)>) -> Result<()> {
    let mut archive = ZipWriter::new(BufWriter::new(out));
    for (name, array) in arrays {
        let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
        archive.start_file(format!("{name}.npy"), stored.large_file(array.data.len() >= 1 << 31))?;
        write_npy(&mut archive, array)?;
    }
    Ok(archive.finish()?.flush()?)
}

//! From a file's bytes to MLIR text, and advice for the files that only look like it.

use std::borrow::Cow;

/// The text in `bytes`: UTF-8, or UTF-16 as PowerShell's `>` writes it, with or without a byte-order mark.
/// Bytes of a legacy code page can only be in comments and names, so they are read as Latin-1.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let mut text = decode_characters(bytes);
    // Text pasted from a web page has no-break spaces.
    if text.contains('\u{a0}') {
        text = Cow::Owned(text.replace('\u{a0}', " "));
    }
    if text.contains('\x1b') {
        text = Cow::Owned(without_colours(&text));
    }
    let is_classic_mac = text.contains('\r') && !text.contains('\n');
    if is_classic_mac { Cow::Owned(text.replace('\r', "\n")) } else { text }
}

/// Text saved from a terminal has escapes such as `ESC[32m`.
fn without_colours(text: &str) -> String {
    fn after_escape(rest: &str) -> &str {
        let parameters =
            rest.strip_prefix('[').map(|rest| rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';'));
        parameters.and_then(|rest| rest.strip_prefix(['m', 'K'])).unwrap_or(rest)
    }
    let mut pieces = text.split('\x1b');
    pieces.next().into_iter().chain(pieces.map(after_escape)).collect()
}

fn decode_characters(bytes: &[u8]) -> Cow<'_, str> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let units = bytes.chunks_exact(2).map(|pair| unit([pair[0], pair[1]]));
        Cow::Owned(char::decode_utf16(units).map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER)).collect())
    };
    match bytes {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [1..=0x7F, 0, 1..=0x7F, 0, ..] => utf16(bytes, u16::from_le_bytes),
        [0, 1..=0x7F, 0, 1..=0x7F, ..] => utf16(bytes, u16::from_be_bytes),
        _ => {
            let bytes = bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(bytes);
            // DOS tools end a file with Ctrl-Z.
            let bytes = bytes.strip_suffix(b"\x1A").unwrap_or(bytes);
            std::str::from_utf8(bytes).map(Cow::Borrowed).unwrap_or_else(|_| {
                let mut text = String::with_capacity(bytes.len());
                for chunk in bytes.utf8_chunks() {
                    text.push_str(chunk.valid());
                    text.extend(chunk.invalid().iter().map(|&byte| char::from(byte)));
                }
                Cow::Owned(text)
            })
        }
    }
}

/// A model of another framework, which the Python package takes.
pub fn model_format(bytes: &[u8]) -> Option<&'static str> {
    // An archive lists its members at its end.
    let end = &bytes[bytes.len().saturating_sub(1 << 20)..];
    let has_member = |name: &[u8]| bytes.starts_with(b"PK") && end.windows(name.len()).any(|part| part == name);
    Some(match bytes {
        // Protobuf: the version of ONNX's IR, then the producer, the domain, the model's version, its text or its graph.
        [0x08, 1..=0x1F, 0x12 | 0x1A | 0x22 | 0x28 | 0x32 | 0x3A | 0x42, ..] => {
            "this is an ONNX model, not a StableHLO module; run `pip install 'hloc[onnx]'`, then \
             `python -m hloc FILE.onnx -o model.o --header model.h`"
        }
        _ if has_member(b"/archive_format") || has_member(b"serialized_exported_program.json") => {
            "this is a program from torch.export, not a StableHLO module; run `pip install 'hloc[torch]'`, then \
             `python -m hloc FILE.pt2 -o model.o --header model.h`"
        }
        _ if has_member(b"/data.pkl") => {
            "this is a PyTorch checkpoint, not a StableHLO module; load it in Python, and pass the module to \
             `hloc.build(module, example, output=\"model.o\")`"
        }
        _ => return None,
    })
}

/// What the file is and what to do about it, if it is a known kind of file other than MLIR.
pub fn mistaken_format(bytes: &[u8], text: &str) -> Option<&'static str> {
    let binary: [(&[u8], &str); 6] = [
        (b"PK\x03\x04", "this is a zip archive (an .npz or a saved model), not a StableHLO module"),
        (b"\x93NUMPY", "this is a NumPy array, not a StableHLO module; pass arrays with --input"),
        (b"\x1F\x8B", "this file is compressed with gzip; unpack it first"),
        (b"\x7FELF", "this is compiled code, not a StableHLO module"),
        (b"\x80\x04\x95", "this is a Python pickle, not a StableHLO module; save the module's text instead"),
        (b"version https://git-lfs", "this is a Git LFS pointer; fetch the file itself with `git lfs pull`"),
    ];
    if let Some((_, advice)) = binary.iter().find(|(magic, _)| bytes.starts_with(magic)) {
        return Some(advice);
    }
    let text = text.trim_start();
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| text.starts_with(prefix));
    let first_line = text.lines().next().unwrap_or_default();
    let quoted_module = starts(&["\"module", "\"#loc", "\"func"]) && first_line.contains("\\n");
    Some(if starts(&["HloModule", "ENTRY "]) {
        "this is XLA's HLO text, not StableHLO; in JAX, save `jax.export.export(f)(*args).mlir_module()`, \
         and in TensorFlow ask for stage=\"stablehlo\""
    } else if starts(&["{ lambda"]) {
        "this is a jaxpr, not StableHLO; save `jax.export.export(f)(*args).mlir_module()`"
    } else if starts(&["b'", "b\"", "bytearray("]) {
        "this is the Python repr of a bytes object; write the bytes themselves, to a file opened with \"wb\""
    } else if starts(&["'", "('"]) || quoted_module {
        "this is the Python repr of a string, with quotes and \\n escapes; write the string itself to the file"
    } else if starts(&["<", "Exported(", "Lowered(", "Traced("]) && !starts(&["<!", "<html", "<?xml"]) {
        "this is the Python repr of an object, not the module's text; write `exported.mlir_module()`, \
         `lowered.as_text()` or `str(module)` to the file"
    } else if starts(&["<!", "<html", "<?xml"]) {
        "this is a web page, not a StableHLO module; download the raw file"
    } else if starts(&["```"]) {
        "this is a Markdown code block; remove the ``` lines around the module"
    } else if text.bytes().take(256).any(|byte| byte < 9) {
        "this is a binary file, but neither StableHLO bytecode nor a serialized jax.export"
    } else {
        return None;
    })
}

//! `hloc ops`: the manual's page of ops and types, made from the tables that the compiler itself uses.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use anyhow::Result;
use hloc_dialects::ir::{Context, Element, Loc, Op, registered_ops};
use hloc_dialects::{keys, op, verify};
use hloc_normalize::support;

const INTRODUCTION: &str = "\
# Ops and types

<!-- Generated: hloc ops > docs/ops.md -->

hloc compiles every op on this page, with every attribute, unless it is listed under [Refused](#refused-for-cpu-objects).
An `mhlo` op is read as the `stablehlo` or `chlo` op of the same name. `hloc inspect` lists all that is unsupported in a module.
";

/// Names as code, in lines that fit the page.
fn paragraph<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut lines = vec![String::new()];
    for name in names {
        if lines.last().is_some_and(|line| line.len() + name.len() > 116) {
            lines.push(String::new());
        }
        lines.last_mut().into_iter().for_each(|line| line.push_str(&format!(" `{name}`,")));
    }
    lines.iter().map(|line| line.trim()).collect::<Vec<_>>().join("\n").trim_end_matches(',').to_owned()
}

fn row<'a>(heading: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    format!("| {heading} | {} |", paragraph(names).replace('\n', " "))
}

fn public_ops() -> impl Iterator<Item = &'static str> {
    op::ALL.iter().filter(|op| op.internal.is_none()).map(|op| op.name).collect::<BTreeSet<_>>().into_iter()
}

fn write_types(out: &mut impl Write) -> std::io::Result<()> {
    writeln!(out, "## Element types\n\n| kind | types |\n| --- | --- |")?;
    let kinds = [
        ("boolean", Element::is_bool as fn(Element) -> bool),
        ("signed", Element::is_signed),
        ("unsigned", Element::is_unsigned),
        ("float", Element::is_float),
        ("complex", Element::is_complex),
    ];
    for (kind, is_member) in kinds {
        writeln!(out, "{}", row(kind, Element::ALL.iter().copied().filter(|&ty| is_member(ty)).map(Element::name)))?;
    }
    writeln!(out, "\nA type under 9 bits takes one byte in memory. Tuples are flattened, and tokens take no room.")?;
    writeln!(
        out,
        "[Quantized types](quantization.md) are stored as their integers. Sizes may be [left to run time](sizes.md)."
    )
}

fn write_dialect(out: &mut impl Write, dialect: &str) -> std::io::Result<()> {
    let compiled = public_ops().filter(|name| support::op_refusal(name).is_none());
    let mut by_domain = BTreeMap::<_, Vec<_>>::new();
    for (name, short) in compiled.filter_map(|name| Some((name, name.strip_prefix(dialect)?.strip_prefix('.')?))) {
        by_domain.entry(verify::element_types(name)).or_default().push(short);
    }
    writeln!(out, "\n## `{dialect}`\n\n{}", paragraph(by_domain.remove(&None).unwrap_or_default()))?;
    if !by_domain.is_empty() {
        writeln!(out, "\n| elementwise on | ops |\n| --- | --- |")?;
    }
    by_domain.into_iter().try_for_each(|(domain, names)| writeln!(out, "{}", row(domain.unwrap_or_default(), names)))
}

fn write_internals(out: &mut impl Write) -> std::io::Result<()> {
    writeln!(out, "\n## Inside hloc\n\nOnly `hloc opt` takes these as input. They may change in any release.")?;
    writeln!(out, "Matrices are batched over leading axes, and `k` is the smaller of `m` and `n`.")?;
    writeln!(out, "\n| op | what it is |\n| --- | --- |")?;
    for (name, own) in op::ALL.iter().filter_map(|known| Some((known.name, known.internal.as_ref()?))) {
        writeln!(out, "| `{name}` |{} |", own.summary)?;
    }
    writeln!(out, "\n| attribute | on | holds | meaning |\n| --- | --- | --- | --- |")?;
    keys::ALL.iter().try_for_each(|key| {
        writeln!(out, "| `{}` | {} | {} |{} |", key.name, paragraph(key.on.iter().copied()), key.form, key.summary)
    })
}

pub fn run() -> Result<()> {
    let (_context, out) = (Context::new(), &mut std::io::stdout().lock());
    writeln!(out, "{INTRODUCTION}")?;
    write_types(out)?;
    ["stablehlo", "chlo", "check", "gradient"].into_iter().try_for_each(|dialect| write_dialect(out, dialect))?;

    writeln!(out, "\n## Ops of other dialects\n\n| dialect | ops |\n| --- | --- |")?;
    let mut by_dialect = BTreeMap::<_, Vec<_>>::new();
    let is_compiled = |name: &str| support::is_known_op(Op::new(name, Loc::unknown(), &[], &[], &[], &[]));
    let upstream = registered_ops()
        .into_iter()
        .filter(|name| op::find(name).is_none() && !name.starts_with("sdy.") && is_compiled(name));
    for (dialect, name) in upstream.chain(op::SHARDY.iter().copied()).filter_map(|name| name.split_once('.')) {
        by_dialect.entry(dialect).or_default().push(name);
    }
    by_dialect.into_iter().try_for_each(|(dialect, names)| writeln!(out, "{}", row(&format!("`{dialect}`"), names)))?;

    writeln!(
        out,
        "\n## Custom calls\n\nThese become generated code. In LAPACK's names, `?` is `s`, `d`, `c` or `z`, and `_ffi` may follow."
    )?;
    writeln!(out, "Any other needs `--allow-extern`, and becomes a call of a C function.\n")?;
    writeln!(out, "{}", paragraph(support::known_custom_calls().iter().map(String::as_str)))?;

    let refused = public_ops().filter(|name| support::op_refusal(name).is_some());
    writeln!(
        out,
        "\n## Refused for CPU objects\n\nThese are read, and kept on the way to a vendor's plugin. A collective over one device is compiled.\n"
    )?;
    writeln!(out, "{}", paragraph(refused))?;
    Ok(write_internals(out)?)
}

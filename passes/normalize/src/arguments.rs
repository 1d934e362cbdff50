//! The passes that change the arguments of `@main` on request. Flags number them with tuples flattened, tokens left
//! out, and those that `jax.export` dropped in their places.

use hloc_common::names;
use hloc_common::rewrite::entry;
use hloc_dialects::ir::{Attr, DYNAMIC, Element, Literal, Op, Shape, Type, Value};
use hloc_dialects::keys::{self, Stored};
use hloc_dialects::ops::Builder;
use hloc_dialects::{Error, Result, limits, refuse};

use crate::tuples::flatten_tuples;

pub fn number_arguments(module: Op) -> Result<()> {
    let main = entry(module)?;
    for dropped in module.take(keys::DROPPED).unwrap_or_default() {
        let position = field::<i64>(dropped, "position").filter(|&at| at as usize <= main.body().argument_count());
        let Some((position, ty)) = position.zip(dropped.get("type").and_then(Attr::as_type)) else {
            refuse!(module, "'{}' must list a position and a type for each argument", keys::DROPPED.name)
        };
        main.insert_argument(
            position as usize,
            ty,
            hloc_dialects::ir::Loc::unknown(),
            &[(keys::ABSENT.name, Attr::unit())],
        );
        main.update_signature();
    }
    let is_asked = module.has(keys::SHAPES) || module.has(keys::BINDINGS) || module.has(keys::GIVEN);
    if is_asked { flatten_tuples(module) } else { Ok(()) }
}

fn field<T: Stored>(request: Attr, name: &str) -> Option<T> {
    T::load(request.get(name)?)
}

fn chosen(main: Op, request: Attr) -> Result<Vec<usize>> {
    let wanted: String = field(request, "argument").unwrap_or_default();
    names::select(&main.argument_names(), &wanted).map_err(|problem| Error::at(main.loc(), problem))
}

pub fn shape_arguments(module: Op) -> Result<()> {
    let requests = module.take(keys::SHAPES).unwrap_or_default();
    let is_sized = module.has(keys::MAX_SIZE) || requests.iter().any(|request| request.get("least").is_some());
    for request in requests {
        let dims: Vec<i64> = field(request, "dims").unwrap_or_default();
        let least = field(request, "least").unwrap_or_else(|| dims.clone());
        let apply =
            |index| if is_sized { set_ranges(module, index, &least, &dims) } else { fix_shape(module, index, &dims) };
        chosen(entry(module)?, request)?.into_iter().try_for_each(apply)?;
    }
    Ok(())
}

fn set_ranges(module: Op, index: usize, least: &[i64], most: &[i64]) -> Result<()> {
    let (main, argument) = (entry(module)?, argument(module, index)?);
    if !fits(argument.ty(), least) || !fits(argument.ty(), most) {
        refuse!(main, "argument {index} is {}, so its dimensions cannot be from {least:?} to {most:?}", argument.ty());
    }
    if argument.ty().dims().is_none() {
        let dims: Vec<i64> =
            least.iter().zip(most).map(|(low, &high)| if *low == high { high } else { DYNAMIC }).collect();
        argument.set_type(Type::tensor(&dims, argument.ty().element_type(), None));
        main.update_signature();
    }
    let mut attrs = main.attr("arg_attrs").and_then(Attr::as_array).unwrap_or_default();
    attrs.resize(main.body().argument_count(), Attr::dictionary(&[]));
    let mut fields = attrs[index].as_dictionary().unwrap_or_default();
    fields.retain(|(name, _)| *name != keys::RANGES.name);
    fields.push((
        keys::RANGES.name,
        Attr::ints(&least.iter().zip(most).flat_map(|(&low, &high)| [low, high]).collect::<Vec<_>>()),
    ));
    attrs[index] = Attr::dictionary(&fields);
    main.set_attr("arg_attrs", Attr::array(&attrs));
    Ok(())
}

pub fn bind_arguments(module: Op) -> Result<()> {
    let (main, mut bound) = (entry(module)?, std::collections::BTreeMap::new());
    let names = main.argument_names();
    for request in module.take(keys::BINDINGS).unwrap_or_default() {
        let file: String = field(request, "file").unwrap_or_default();
        let in_file = |problem: String| Error::at(main.loc(), format!("cannot bind {file}: {problem}"));
        let values: Vec<Literal> = field(request, "values").unwrap_or_default();
        let mut keys: Vec<String> = field(request, "keys").unwrap_or_default();
        keys.resize(values.len(), String::new());
        let mut expected = chosen(main, request)?;
        if field::<String>(request, "argument").is_some_and(|text| text.trim().parse::<usize>().is_ok()) {
            expected = (expected[0]..=usize::MAX).take(values.len()).collect();
        }
        let borrowed: Vec<Option<&str>> = keys.iter().map(|key| Some(&**key)).collect();
        let places = names::arrange(&names, &borrowed, &expected).map_err(in_file)?;
        if let Some(&missing) = expected.iter().find(|at| values.len() < expected.len() && !places.contains(at)) {
            return Err(in_file(format!("it has no array for {}", label(&names, missing))));
        }
        for ((index, value), key) in places.into_iter().zip(values).zip(&keys) {
            let ty = argument(module, index)?.ty();
            let value = retyped(value, ty, request.get("opaque").is_some()).ok_or_else(|| {
                let array = if key.is_empty() { "the array".to_owned() } else { format!("`{key}`") };
                in_file(format!("{} is {ty}, but {array} is {}", label(&names, index), value.shape()))
            })?;
            fix_shape(module, index, &value.shape().dims)?;
            if bound.insert(index, value).is_some() {
                refuse!(main, "--bind names one argument twice: {}", label(&names, index));
            }
        }
    }
    bound.into_iter().rev().for_each(|(index, value)| main.bind_argument(index, value));
    main.update_signature();
    Ok(())
}

fn label(names: &names::Names, index: usize) -> String {
    format!(
        "argument {index}{}",
        names.get(index).copied().flatten().map_or(String::new(), |name| format!(" ({name})"))
    )
}

/// Files have no name for some one-byte types. Those arrive as `ui8`, from a file that is marked `opaque`.
fn retyped(value: Literal, ty: Type, is_opaque: bool) -> Option<Literal> {
    let (shape, element) = (value.shape(), ty.element_type().as_element()?);
    let is_small = element.bytes() == 1 && (element.is_float() || element.is_integer() && element.bits() < 8);
    let is_byte = match shape.element {
        Element::U8 => is_opaque || element.is_unsigned(),
        other => other == Element::I8 && element.is_signed(),
    };
    match element == shape.element || element == Element::Index && shape.element == Element::I64 {
        _ if !fits(ty, &shape.dims) => None,
        true if element == shape.element => Some(value),
        same => (same || is_small && is_byte).then(|| Literal::from_bytes(&Shape { element, ..shape }, &value.bytes())),
    }
}

fn fits(ty: Type, dims: &[i64]) -> bool {
    let agree = |stated: Vec<i64>| {
        stated.len() == dims.len()
            && stated.iter().zip(dims).all(|(&stated, &size)| stated == size || stated == DYNAMIC)
    };
    ty.is_tensor() && ty.dims().is_none_or(agree)
}

/// The shapes that are still open are those of the arrays that will be passed.
pub fn shape_like_inputs(module: Op) -> Result<()> {
    let (main, given) = (entry(module)?, module.get(keys::GIVEN).unwrap_or_default());
    let has_range = |index: usize| module.has(keys::MAX_SIZE) || main.argument_attr(index, keys::RANGES.name).is_some();
    let is_open = |argument: &Value| {
        argument.ty().is_tensor()
            && !argument.ty().shape().is_some_and(|x| x.is_static())
            && !has_range(argument.index())
    };
    let arguments = main.body().arguments();
    if !arguments.iter().any(is_open) {
        return Ok(());
    }
    let keys: Vec<Option<&str>> = given.iter().map(|array| array.get("key")?.as_str()).collect();
    let is_passed = |&at: &usize| given.len() >= arguments.len() || main.argument_attr(at, keys::ABSENT.name).is_none();
    let expected: Vec<usize> = (0..).filter(is_passed).take(given.len()).collect();
    let places =
        names::arrange(&main.argument_names(), &keys, &expected).map_err(|problem| Error::at(main.loc(), problem))?;
    for (index, &array) in
        places.into_iter().zip(&given).filter(|&(index, _)| arguments.get(index).is_some_and(is_open))
    {
        fix_shape(module, index, &field::<Vec<i64>>(array, "dims").unwrap_or_default())?;
    }
    Ok(())
}

fn argument(module: Op, index: usize) -> Result<Value> {
    let main = entry(module)?;
    match main.body().arguments().get(index) {
        Some(&argument) => Ok(argument),
        None => refuse!(main, "there is no argument {index}: the function takes {}", main.body().argument_count()),
    }
}

/// Gives an argument these dimensions, which must agree with the sizes that it states.
fn fix_shape(module: Op, index: usize, dims: &[i64]) -> Result<()> {
    let (main, argument) = (entry(module)?, argument(module, index)?);
    if !fits(argument.ty(), dims) {
        refuse!(main, "argument {index} is {}, so its dimensions cannot be {dims:?}", argument.ty());
    }
    let ty = Type::tensor(dims, argument.ty().element_type(), None);
    if let Err(problem) = limits::check_shape(dims, ty.shape().map_or(1, |shape| shape.element.bytes() as u64)) {
        refuse!(main, "argument {index}: {problem}");
    }
    if ty != argument.ty() {
        // The old type stays in the program, so that its uses are valid until shapes are refined.
        let (stated, uses) = (argument.ty(), argument.uses());
        argument.set_type(ty);
        let cast = Builder::at_start(main.body(), main.loc()).op("tensor.cast", &[argument], &[stated], &[], &[]);
        uses.into_iter().for_each(|used| used.op.set_operand(used.index, cast.result(0)));
        main.update_signature();
    }
    Ok(())
}

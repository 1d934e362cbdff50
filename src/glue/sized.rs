//! `NAME_output_dims` and `NAME_call_sized`, as LLVM IR around `hloc_call`.

use hloc_common::sizes::{Failure, Function, Signature, Step};

use crate::interface::EntryPoint;

fn step(at: usize, step: &Step) -> String {
    let (function, operands) = match step {
        Step::Constant(number) => return format!("%v{at} = add i64 0, {number}\n"),
        Step::Input(input) => return format!("%v{at} = add i64 0, %size{input}\n"),
        Step::Apply(function, operands) => (function, operands),
    };
    let [x, y, last] = [0, 1, operands.len() - 1].map(|operand| format!("%v{}", operands[operand]));
    let chosen = |test: &str, yes: &str, no: &str| {
        format!("%t{at} = icmp {test}\n%v{at} = select i1 %t{at}, i64 {yes}, i64 {no}\n")
    };
    match function {
        Function::Add => format!("%v{at} = add i64 {x}, {y}\n"),
        Function::Multiply => format!("%v{at} = mul i64 {x}, {y}\n"),
        Function::Divide => format!("%v{at} = call i64 @divide(i64 {x}, i64 {y})\n"),
        Function::Remainder => {
            format!(
                "%q{at} = call i64 @divide(i64 {x}, i64 {y})\n%p{at} = mul i64 %q{at}, {y}\n%v{at} = sub i64 {x}, %p{at}\n"
            )
        }
        Function::Min => chosen(&format!("slt i64 {x}, {y}"), &x, &y),
        Function::Max => chosen(&format!("sgt i64 {x}, {y}"), &x, &y),
        Function::Less => chosen(&format!("slt i64 {x}, {y}"), "1", "0"),
        Function::Equal => chosen(&format!("eq i64 {x}, {y}"), "1", "0"),
        Function::Select => chosen(&format!("ne i64 {x}, 0"), &y, &last),
    }
}

fn element(name: &str, ty: &str, list: &str, at: usize) -> String {
    format!("%{name} = getelementptr {ty}, ptr %{list}, i64 {at}\n")
}

fn require(name: &str, test: &str, failure: Failure) -> String {
    let status = failure as i32;
    format!(
        "%{name} = icmp {test}\nbr i1 %{name}, label %{name}.yes, label %{name}.no\n{name}.no:\nret i32 {status}\n{name}.yes:\n"
    )
}

fn checks(signature: &Signature) -> String {
    let mut text = String::new();
    for (at, input) in signature.inputs.iter().enumerate() {
        text += &element(&format!("given{at}"), "i64", "input_dims", at);
        text += &format!("%size{at} = load i64, ptr %given{at}\n%above{at} = sub i64 %size{at}, {}\n", input.low);
        text += &require(
            &format!("in_range{at}"),
            &format!("ule i64 %above{at}, {}", input.high - input.low),
            Failure::OutOfRange,
        );
    }
    text.extend(signature.steps.iter().enumerate().map(|(at, it)| step(at, it)));
    let check = |(at, &(step, failure)): (usize, &(usize, Failure))| {
        require(&format!("holds{at}"), &format!("ne i64 %v{step}, 0"), failure)
    };
    text + &signature.checks.iter().enumerate().map(check).collect::<String>()
}

/// Fills one of the entry's lists of pointers. `None` is a size, of which there are as many as `sizes` has.
fn pointers(list: &str, from: &str, places: impl Iterator<Item = Option<usize>>, sizes: &str) -> String {
    let (mut text, mut size) = (String::new(), 0..);
    for (at, place) in places.enumerate() {
        let name = format!("{list}{at}");
        text += &match place {
            Some(place) => {
                element(&format!("{name}.at"), "ptr", from, place) + &format!("%{name} = load ptr, ptr %{name}.at\n")
            }
            None => element(&name, "i64", sizes, size.next().unwrap_or(0)),
        };
        text += &(element(&format!("{name}.to"), "ptr", list, at) + &format!("store ptr %{name}, ptr %{name}.to\n"));
    }
    text
}

pub fn text(entry: &EntryPoint, signature: &Signature) -> String {
    let (given, found) = (signature.inputs.len(), signature.outputs.len());
    let store = |(at, step): (usize, &usize)| {
        element(&format!("to{at}"), "i64", "output_dims", at) + &format!("store i64 %v{step}, ptr %to{at}\n")
    };
    let inputs = (0..entry.inputs.len()).map(Some).chain(vec![None; given]);
    let outputs = (0..signature.arrays)
        .map(Some)
        .chain(vec![None; found])
        .chain((signature.arrays..entry.outputs.len()).map(Some));
    let largest: Vec<String> = signature.inputs.iter().map(|input| format!("i64 {}", input.high)).collect();
    include_str!("sized.ll")
        .replace("@CHECKS@\n", &checks(signature))
        .replace("@SIZES@\n", &signature.output_steps.iter().enumerate().map(store).collect::<String>())
        .replace(
            "@POINTERS@\n",
            &(pointers("sources", "inputs", inputs, "input_dims") + &pointers("targets", "outputs", outputs, "found")),
        )
        .replace("@SOURCES@", &(entry.inputs.len() + given).to_string())
        .replace("@TARGETS@", &(entry.outputs.len() + found).to_string())
        .replace("@FOUND@", &found.to_string())
        .replace("@LARGEST@", &format!("[{given} x i64] [{}]", largest.join(", ")))
}

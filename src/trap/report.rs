//! Puts the op that made a NaN or an infinity into words.

use std::collections::HashMap;

use hloc_dialects::Error;
use hloc_dialects::ir::{Element, Loc, Op, Shape};
use hloc_dialects::ops::Fate;

use super::shown_values;
use crate::arrays::{Array, print_values};

/// Up to this many elements of an operand are listed.
const MOST_LISTED: usize = 8;

/// The ops at each location of the module as it was read.
pub struct Written(HashMap<Loc, Vec<&'static str>>);

impl Written {
    pub fn of(module: Op) -> Self {
        let mut names = HashMap::<_, Vec<_>>::default();
        module.walk().into_iter().for_each(|op| names.entry(op.loc().before_inlining()).or_default().push(op.name()));
        Self(names)
    }
}

/// What is needed of the op, which does not survive its compilation.
pub struct Suspect {
    loc: Loc,
    title: String,
    /// The operands, then the results.
    shapes: Vec<Shape>,
    /// For each operand, the axis of the first result that each of its own runs along.
    aligned: Vec<Vec<Option<usize>>>,
}

impl Suspect {
    pub fn of(op: Op, written: &Written) -> Self {
        let title = match written.0.get(&op.loc().before_inlining()) {
            Some(names) if !names.contains(&op.name()) => {
                let source = names.iter().find(|name| !name.contains("const")).unwrap_or(&names[0]);
                format!("{}, in the derivative or expansion of {source},", op.name())
            }
            _ => op.name().to_owned(),
        };
        let kind = op.kind();
        let along = |index, axis| if let Fate::Same(at) = op.fate(&kind, index, axis) { Some(at) } else { None };
        let axes = |index| (0..op.operand(index).rank()).map(|axis| along(index, axis)).collect();
        let shapes = shown_values(op).into_iter().map(|value| value.shape()).collect();
        Self { loc: op.loc(), title, shapes, aligned: (0..op.operand_count()).map(axes).collect() }
    }

    /// `position` counts through the op's results.
    pub fn error(&self, mut position: i64, values: &[Array]) -> Error {
        let mut results = self.shapes.iter().zip(values).skip(self.aligned.len());
        let found = results.find(|(shape, _)| {
            position -= shape.count();
            position < 0
        });
        let Some((shape, result)) = found else {
            return Error::at(self.loc, format!("{} makes a NaN or an infinity", self.title));
        };
        let position = position + shape.count();
        let (index, value) = (index_of(shape, position), spelled(shape.element, element(shape, result, position)));
        let place = if index.is_empty() { String::new() } else { format!(" at index {index:?}") };
        let mut error = Error::at(self.loc, format!("{} makes {value}{place} of {shape}", self.title));
        let is_first_result = *shape == self.shapes[self.aligned.len()];
        for (number, axes) in self.aligned.iter().enumerate() {
            let fixed: Vec<_> = axes.iter().map(|axis| axis.filter(|_| is_first_result).map(|at| index[at])).collect();
            error = error.note(format!("operand {number} {}", describe(&self.shapes[number], &values[number], &fixed)));
        }
        error
    }
}

fn index_of(shape: &Shape, position: i64) -> Vec<i64> {
    shape.strides().iter().zip(&shape.dims).map(|(stride, size)| position / stride % size).collect()
}

fn element<'a>(shape: &Shape, array: &'a Array, position: i64) -> &'a [u8] {
    let width = shape.element.bytes() as usize;
    &array.data[position as usize * width..][..width]
}

fn spelled(element: Element, bytes: &[u8]) -> String {
    let mut text = Vec::new();
    print_values(&mut text, &Shape::scalar(element), bytes).expect("writing to memory cannot fail");
    String::from_utf8_lossy(&text).into_owned()
}

/// The elements of an operand that the result's element was computed from.
fn describe(shape: &Shape, array: &Array, fixed: &[Option<i64>]) -> String {
    let strides = shape.strides();
    let mut positions = vec![0];
    for (axis, at) in fixed.iter().enumerate() {
        let (range, stride) = (at.map_or(0..shape.dims[axis], |at| at..at + 1), strides[axis]);
        positions = positions.iter().flat_map(|start| range.clone().map(move |at| start + at * stride)).collect();
    }
    let text = |&position: &i64| spelled(shape.element, element(shape, array, position));
    let listed = positions.iter().take(MOST_LISTED).map(text).collect::<Vec<_>>().join(", ");
    if positions.len() == 1 {
        return format!("is {listed}");
    }
    let part: Vec<String> = fixed.iter().map(|at| at.map_or(":".to_owned(), |at| at.to_string())).collect();
    let mut said = format!("at [{}] of {shape} is [{listed}", part.join(", "));
    if positions.len() <= MOST_LISTED {
        return said + "]";
    }
    said += ", ...]";
    let numbers = || positions.iter().map(text).filter_map(|text| Some((text.parse::<f64>().ok()?, text)));
    let order = |x: &(f64, String), y: &(f64, String)| x.0.total_cmp(&y.0);
    match numbers().min_by(order).zip(numbers().max_by(order)) {
        Some((least, most)) => format!("{said}, from {} to {}", least.1, most.1),
        None => said,
    }
}

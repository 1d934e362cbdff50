//! StableHLO's own attributes, which MLIR holds as text: `#stablehlo.dot<...>` and `#stablehlo<fft_type FFT>`.

use super::ConvDims;
use crate::ir::Attr;

/// `#stablehlo<kind VALUE>`.
pub fn enum_attr(kind: &str, value: &str) -> Attr {
    Attr::opaque("stablehlo", &format!("{kind} {value}"))
}

/// The `VALUE` of `#stablehlo<kind VALUE>` or `#stablehlo.kind<VALUE>`.
pub fn enum_value(attr: Attr) -> Option<&'static str> {
    let (_, body) = attr.as_opaque()?;
    body.split([' ', '<', '>']).rfind(|word| !word.is_empty())
}

/// `#stablehlo.name<field = [1, 2], other = 3>`. An absent field is an empty list, or 0.
#[derive(Clone, Debug, Default)]
pub struct Record {
    pub name: String,
    /// Each field's name and its value as written.
    pub fields: Vec<(String, String)>,
}

impl Record {
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), fields: Vec::new() }
    }

    pub fn from_attr(attr: Attr) -> Option<Self> {
        Self::parse(attr.as_opaque()?.1)
    }

    /// Parses `name<...>`.
    pub fn parse(text: &str) -> Option<Self> {
        let (name, body) = text.trim().strip_suffix('>')?.split_once('<')?;
        let mut depth = 0;
        let outer_comma = |letter: char| {
            depth += i32::from("[<{(".contains(letter)) - i32::from("]>})".contains(letter));
            letter == ',' && depth == 0
        };
        let field = |text: &str| text.split_once('=').map(|(name, value)| (name.trim().into(), value.trim().into()));
        let fields =
            body.split(outer_comma).filter(|text| !text.trim().is_empty()).map(field).collect::<Option<_>>()?;
        Some(Self { name: name.trim().into(), fields })
    }

    pub fn text(&self, field: &str) -> Option<&str> {
        self.fields.iter().find(|(name, _)| name == field).map(|(_, value)| value.as_str())
    }

    /// `None` if the field is there and is not a list of integers.
    pub fn ints(&self, field: &str) -> Option<Vec<i64>> {
        let items = self.text(field).unwrap_or_default().split(['[', ']', ',']).map(str::trim);
        items.filter(|item| !item.is_empty()).map(|item| item.parse().ok()).collect()
    }

    /// A negative axis becomes a huge one, which verifiers find out of range.
    pub fn axes(&self, field: &str) -> Vec<usize> {
        self.ints(field).unwrap_or_default().into_iter().map(|axis| axis as usize).collect()
    }

    pub fn axis(&self, field: &str) -> usize {
        self.axes(field).first().copied().unwrap_or(0)
    }

    pub fn with_axes(mut self, field: &str, axes: &[usize]) -> Self {
        if !axes.is_empty() {
            self.fields.push((field.into(), format!("{:?}", axes.iter().map(|&axis| axis as i64).collect::<Vec<_>>())));
        }
        self
    }

    pub fn with_axis(mut self, field: &str, axis: usize) -> Self {
        self.fields.push((field.into(), (axis as i64).to_string()));
        self
    }

    fn body(&self) -> String {
        self.fields.iter().map(|(name, value)| format!("{name} = {value}")).collect::<Vec<_>>().join(", ")
    }

    pub fn attr(&self) -> Attr {
        Attr::opaque("stablehlo", &format!("{}<{}>", self.name, self.body()))
    }
}

/// The two named axes and the spatial axes of one `[b, 0, 1, f]`.
type Layout = (usize, usize, Vec<usize>);

fn parse_layout(text: &str, names: [&str; 2]) -> Option<Layout> {
    let items: Vec<&str> = text.trim().strip_prefix('[')?.strip_suffix(']')?.split(',').map(str::trim).collect();
    let position = |name: &str| items.iter().position(|item| *item == name);
    let spatial = (0..items.len().checked_sub(2)?).map(|axis| position(&axis.to_string())).collect::<Option<_>>()?;
    Some((position(names[0])?, position(names[1])?, spatial))
}

fn print_layout(named: [(usize, &str); 2], spatial: &[usize]) -> Option<String> {
    let label = |axis: usize| match named.iter().find(|(at, _)| *at == axis) {
        Some((_, name)) => Some((*name).to_owned()),
        None => spatial.iter().position(|&at| at == axis).map(|index| index.to_string()),
    };
    Some(format!("[{}]", (0..spatial.len() + 2).map(label).collect::<Option<Vec<_>>>()?.join(", ")))
}

impl ConvDims {
    pub fn from_attr(attr: Attr) -> Option<Self> {
        Self::parse(attr.as_opaque()?.1.trim().strip_prefix("conv<")?.strip_suffix('>')?)
    }

    /// Parses `[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]`, or the `raw` form that names each field.
    pub fn parse(text: &str) -> Option<Self> {
        let [input, kernel, output] = match text.trim().strip_prefix("raw") {
            Some(fields) => {
                let raw = Record::parse(&format!("conv<{fields}>"))?;
                let layout = |side: &str, names: [&str; 2]| -> Layout {
                    let [first, second] = names.map(|name| raw.axis(&format!("{side}_{name}_dimension")));
                    (first, second, raw.axes(&format!("{side}_spatial_dimensions")))
                };
                let (data, kernel) = (["batch", "feature"], ["input_feature", "output_feature"]);
                [layout("input", data), layout("kernel", kernel), layout("output", data)]
            }
            None => {
                let (operands, output) = text.split_once("->")?;
                let (input, kernel) = operands.split_once('x')?;
                [parse_layout(input, ["b", "f"])?, parse_layout(kernel, ["i", "o"])?, parse_layout(output, ["b", "f"])?]
            }
        };
        Some(Self {
            input_batch: input.0,
            input_feature: input.1,
            input_spatial: input.2,
            kernel_input_feature: kernel.0,
            kernel_output_feature: kernel.1,
            kernel_spatial: kernel.2,
            output_batch: output.0,
            output_feature: output.1,
            output_spatial: output.2,
        })
    }

    /// The short form, or the `raw` one where the axes are no permutation.
    pub fn text(&self) -> String {
        let input = print_layout([(self.input_batch, "b"), (self.input_feature, "f")], &self.input_spatial);
        let kernel = [(self.kernel_input_feature, "i"), (self.kernel_output_feature, "o")];
        let output = print_layout([(self.output_batch, "b"), (self.output_feature, "f")], &self.output_spatial);
        if let (Some(input), Some(kernel), Some(output)) = (input, print_layout(kernel, &self.kernel_spatial), output) {
            return format!("{input}x{kernel}->{output}");
        }
        let raw = Record::new("conv")
            .with_axis("input_batch_dimension", self.input_batch)
            .with_axis("input_feature_dimension", self.input_feature)
            .with_axes("input_spatial_dimensions", &self.input_spatial)
            .with_axis("kernel_input_feature_dimension", self.kernel_input_feature)
            .with_axis("kernel_output_feature_dimension", self.kernel_output_feature)
            .with_axes("kernel_spatial_dimensions", &self.kernel_spatial)
            .with_axis("output_batch_dimension", self.output_batch)
            .with_axis("output_feature_dimension", self.output_feature)
            .with_axes("output_spatial_dimensions", &self.output_spatial);
        format!("raw {}", raw.body())
    }

    pub fn attr(&self) -> Attr {
        Attr::opaque("stablehlo", &format!("conv<{}>", self.text()))
    }
}

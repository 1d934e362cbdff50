//! A program as portable StableHLO, for `--emit stablehlo` and for vendors' plugins.

use anyhow::Result;
use hloc_dialects::ir::{Attr, Context, Op, PrintOptions};
use hloc_dialects::{keys, refuse};
use hloc_export::devices::{self, Tiling};
use hloc_pjrt_client::{Parallelism, Placement};
use serde::{Deserialize, Serialize};

use crate::interface::{EntryPoint, Slot};
use crate::{Options, Source, pipeline};

const ALIASING_OUTPUT: &str = "tf.aliasing_output";

pub struct Portable {
    pub text: String,
    pub entry: EntryPoint,
    pub layout: Layout,
}

/// Where a program's inputs and outputs live. On one device the lists are empty.
#[derive(Clone, Serialize, Deserialize)]
pub struct Layout {
    #[serde(flatten)]
    pub parallelism: Parallelism,
    pub inputs: Vec<Placement>,
    pub outputs: Vec<Placement>,
}

impl Portable {
    /// Shardings are kept only for a vendor's target: other consumers are taken to have one device.
    pub fn new(source: Source, options: &Options) -> Result<Self> {
        let _context = Context::new();
        let module = pipeline::read(source)?;
        let (replicas, partitions) = if options.device.is_some() { devices::counts(module)? } else { (1, 1) };
        let mut parallelism = Parallelism { replicas, partitions, uses_shardy: false };
        if parallelism.devices() > 1 {
            module.set(keys::KEEP_SHARDING, ());
            parallelism.uses_shardy = devices::uses_shardy(module);
        }
        if let Some(device) = &options.device {
            device.ensure_fits(parallelism)?;
            module.set(keys::FOR_XLA, ());
        }
        module.set(keys::PORTABLE, ());
        hloc_export::precision::remember(module);
        let entry = pipeline::to_stablehlo(module, &options.exports[0], options)?;
        anyhow::ensure!(
            !entry.varies(),
            "StableHLO for another compiler needs fixed sizes; give each with --shape, as in 0=8x128"
        );
        if let Some((main, sizes)) = module.function("main").zip(entry.sizes.as_ref()) {
            main.body().terminator().set_operands(&main.body().returned()[..sizes.arrays]);
            main.update_signature();
        }
        crate::entry::attach_aliases(module, &entry)?;
        pipeline::EXPORT.run(module, options)?;

        let main = module.function("main").expect("every stage keeps @main");
        declare_aliases(main, &entry);
        module.set_attr("mhlo.num_replicas", Attr::int32(replicas as i32));
        module.set_attr("mhlo.num_partitions", Attr::int32(partitions as i32));
        let layout = Layout {
            inputs: placements(main, "arg_attrs", &entry.inputs, partitions)?,
            outputs: placements(main, "res_attrs", &entry.outputs, partitions)?,
            parallelism,
        };
        Ok(Self { text: module.print(PrintOptions::default()), entry, layout })
    }
}

fn attributes(main: Op, side: &str, index: usize) -> Option<Attr> {
    main.attr(side)?.as_array()?.get(index).copied()
}

/// Spells `entry`'s aliases, which `--alias` may have changed, as XLA reads them.
fn declare_aliases(main: Op, entry: &EntryPoint) {
    let mut list = main.attr("arg_attrs").and_then(Attr::as_array).unwrap_or_default();
    list.resize(entry.inputs.len(), Attr::dictionary(&[]));
    for (input, dictionary) in list.iter_mut().enumerate() {
        let mut fields = dictionary.as_dictionary().unwrap_or_default();
        fields.retain(|(name, _)| *name != ALIASING_OUTPUT);
        let alias = entry.aliases.iter().find(|alias| alias.input == input);
        fields.extend(alias.map(|alias| (ALIASING_OUTPUT, Attr::int32(alias.output as i32))));
        *dictionary = Attr::dictionary(&fields);
    }
    main.set_attr("arg_attrs", Attr::array(&list));
}

fn placements(main: Op, side: &str, slots: &[Slot], partitions: usize) -> hloc_dialects::Result<Vec<Placement>> {
    let place = |(index, slot): (usize, &Slot)| {
        let which = format!("{} {index}", if side == "arg_attrs" { "argument" } else { "result" });
        let Some(tiling) = Tiling::of(main.root(), attributes(main, side, index), slot.dims.len(), partitions) else {
            refuse!(main, "the sharding of {which} does not give each of the {partitions} devices a part of it");
        };
        match Placement::tiled(&slot.dims, &tiling.counts, &tiling.tiles) {
            Some(placement) => Ok(placement),
            None => refuse!(main, "{which}, {}, does not divide into {:?} equal parts", slot.shape(), tiling.counts),
        }
    };
    slots.iter().enumerate().filter(|_| partitions > 1).map(place).collect()
}

impl Layout {
    pub const ONE_DEVICE: Self = Self { parallelism: Parallelism::ONE_DEVICE, inputs: Vec::new(), outputs: Vec::new() };

    /// For a layout that comes from a file.
    pub fn fits(&self, entry: &EntryPoint) -> bool {
        let Parallelism { replicas, partitions, .. } = self.parallelism;
        let side_fits = |placements: &[Placement], slots: &[Slot]| {
            let fits = |(placement, slot): (&Placement, &Slot)| {
                placement.starts.len() == partitions && placement.fits(&slot.dims)
            };
            placements.len() == if partitions > 1 { slots.len() } else { 0 } && placements.iter().zip(slots).all(fits)
        };
        let has_devices =
            replicas.checked_mul(partitions).is_some_and(|devices| (1..=devices::MOST).contains(&devices));
        has_devices && side_fits(&self.inputs, &entry.inputs) && side_fits(&self.outputs, &entry.outputs)
    }
}

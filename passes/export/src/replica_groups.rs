//! Lists the devices of a collective's groups, which since StableHLO 1.16 JAX names by the axes of a mesh.
//!
//! ```mlir
//! replica_groups = #stablehlo.replica_group_mesh_axes<mesh = @mesh, axes = [#stablehlo.axis_ref<name = "a">]>
//! replica_groups = dense<[[0, 2], [1, 3]]> : tensor<2x2xi64>    // on the mesh ["a"=2, "b"=2]
//! ```

use hloc_dialects::ir::{Element, Literal, Op, Shape};
use hloc_dialects::ops::Record;
use hloc_dialects::{Result, refuse};

use crate::devices::{Axis, Mesh};

pub fn list(module: Op) -> Result<()> {
    for op in module.walk() {
        let Some(named) = op.attr("replica_groups").and_then(Record::from_attr) else { continue };
        let mesh = named.text("mesh").and_then(|text| Mesh::find(module, text));
        let Some(groups) = mesh.and_then(|mesh| groups(&mesh, &mesh.axes(named.text("axes")?)?)) else {
            refuse!(op, "the replica groups of {} do not name distinct axes of a mesh", op.name());
        };
        let shape = Shape::new(&[groups.len() as i64, groups[0].len() as i64], Element::I64);
        op.set_attr("replica_groups", Literal::from_ints(&shape, &groups.concat()).attr());
    }
    Ok(())
}

/// Devices are in one group if they differ only along `axes`, and are ordered along them.
fn groups(mesh: &Mesh, axes: &[Axis]) -> Option<Vec<Vec<i64>>> {
    let size = Axis::product(axes).filter(|&size| size <= mesh.devices.len())?;
    let mut groups = std::collections::BTreeMap::<usize, Vec<i64>>::new();
    for (place, &device) in mesh.devices.iter().enumerate() {
        let first = place.checked_sub(axes.iter().map(|axis| axis.coordinate(place) * axis.stride).sum())?;
        groups.entry(first).or_insert_with(|| vec![-1; size])[Axis::joint_coordinate(axes, place)] = device as i64;
    }
    groups.into_values().map(|group| (!group.contains(&-1)).then_some(group)).collect()
}

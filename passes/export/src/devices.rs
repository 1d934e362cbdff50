//! How a module spreads over devices: their number, their meshes, and which part of an array each one holds.

use hloc_dialects::ir::{Attr, Op};
use hloc_dialects::{Result, refuse};

/// More than the largest TPU pod has.
pub const MOST: usize = 1 << 14;

fn numbers(text: &str) -> Vec<usize> {
    text.split(|letter: char| !letter.is_ascii_digit()).filter_map(|run| run.parse().ok()).collect()
}

fn product(sizes: impl IntoIterator<Item = usize>) -> Option<usize> {
    sizes.into_iter().try_fold(1usize, |product, size| product.checked_mul(size).filter(|all| (1..=MOST).contains(all)))
}

/// Each quoted name in `text`, with the text from it to the next.
fn names(text: &str) -> Vec<(&str, &str)> {
    let pieces: Vec<&str> = text.split('"').skip(1).collect();
    pieces.chunks_exact(2).map(|pair| (pair[0], pair[1])).collect()
}

/// The text between the first `open` and the `close` after it, and the text after that.
fn between<'t>(text: &'t str, open: &str, close: char) -> Option<(&'t str, &'t str)> {
    text.split_once(open)?.1.split_once(close)
}

/// One way to move through a row-major grid of devices.
#[derive(Clone, Copy)]
pub(crate) struct Axis {
    pub size: usize,
    pub stride: usize,
}

impl Axis {
    fn grid(sizes: &[usize]) -> Option<Vec<Self>> {
        product(sizes.iter().copied())?;
        Some((0..sizes.len()).map(|at| Self { size: sizes[at], stride: sizes[at + 1..].iter().product() }).collect())
    }

    pub fn coordinate(self, place: usize) -> usize {
        place / self.stride % self.size
    }

    pub fn product(axes: &[Self]) -> Option<usize> {
        product(axes.iter().map(|axis| axis.size))
    }

    /// The coordinate along several axes taken as one, the first of them slowest.
    pub fn joint_coordinate(axes: &[Self], place: usize) -> usize {
        axes.iter().fold(0, |joint, axis| joint * axis.size + axis.coordinate(place))
    }
}

pub(crate) struct Mesh {
    axes: Vec<(String, Axis)>,
    /// The device at each place of the grid.
    pub devices: Vec<usize>,
}

impl Mesh {
    /// From `@name`, or a mesh written out in Shardy's spelling or StableHLO's.
    pub fn find(module: Op, text: &str) -> Option<Self> {
        let Some(name) = text.trim().strip_prefix('@') else { return Self::parse(text) };
        let is_named = |op: &Op| op.name() == "sdy.mesh" && op.symbol_name() == name.trim_matches('"');
        Self::of(module.body().ops().into_iter().find(is_named)?)
    }

    fn of(op: Op) -> Option<Self> {
        Self::parse(op.attr("mesh")?.as_opaque()?.1)
    }

    fn parse(text: &str) -> Option<Self> {
        let named = names(text);
        let sizes: Vec<usize> =
            named.iter().map(|(_, after)| numbers(after).first().copied()).collect::<Option<_>>()?;
        let count = product(sizes.iter().copied())?;
        let listed =
            text.rsplit('"').next()?.split_once("device_ids").map(|(_, ids)| ids.split(':').next().map(numbers));
        let devices = listed.flatten().unwrap_or_else(|| (0..count).collect());
        let axes = named.iter().map(|(name, _)| (*name).to_owned()).zip(Axis::grid(&sizes)?).collect();
        (devices.len() == count).then_some(Self { axes, devices })
    }

    /// The axes that `text` names. `(m)k` after a name is the part of size `k` that follows one of size `m`.
    pub fn axes(&self, text: &str) -> Option<Vec<Axis>> {
        let axis = |(name, after): (&str, &str)| {
            let &(_, whole) = self.axes.iter().find(|(known, _)| known == name)?;
            let Some((_, part)) = after.split_once('(') else { return Some(whole) };
            let [before, size, ..] = numbers(part)[..] else { return None };
            let outer = product([before, size]).filter(|outer| whole.size.is_multiple_of(*outer))?;
            Some(Axis { size, stride: whole.stride * whole.size / outer })
        };
        names(text).into_iter().map(axis).collect()
    }
}

/// Replicas and partitions, as the module declares them. Without a declaration, its shardings give the partitions.
pub fn counts(module: Op) -> Result<(usize, usize)> {
    let declared = |name| module.attr(name).and_then(Attr::as_int).map(|count| count as usize);
    let meshes = module.body().ops().into_iter().filter_map(Mesh::of).map(|mesh| mesh.devices.len());
    let signatures =
        module.functions().into_iter().flat_map(|one| ["arg_attrs", "res_attrs"].map(|side| one.attr(side)));
    let slots = signatures.flatten().filter_map(Attr::as_array).flatten();
    let grids =
        slots.filter_map(|slot| product(numbers(between(slot.get("mhlo.sharding")?.as_str()?, "devices=[", ']')?.0)));
    let replicas = declared("mhlo.num_replicas").unwrap_or(1);
    let partitions = declared("mhlo.num_partitions").or(meshes.chain(grids).max()).unwrap_or(1);
    if product([replicas, partitions]).is_none() {
        refuse!(module, "the module's replicas and partitions must make from 1 to {MOST} devices");
    }
    Ok((replicas, partitions))
}

pub fn uses_shardy(module: Op) -> bool {
    module.body().ops().iter().any(|op| op.name() == "sdy.mesh")
}

/// An array cut into a grid of equal tiles.
#[derive(Debug, PartialEq)]
pub struct Tiling {
    /// Tiles along each dimension.
    pub counts: Vec<usize>,
    /// Each device's tile.
    pub tiles: Vec<Vec<usize>>,
}

impl Tiling {
    /// From the attributes of an argument or a result. `None` for a sharding that is no tiling of all the devices.
    pub fn of(module: Op, attributes: Option<Attr>, rank: usize, devices: usize) -> Option<Self> {
        let field = |name| attributes.and_then(|attributes| attributes.get(name));
        match (field("sdy.sharding"), field("mhlo.sharding").and_then(Attr::as_str)) {
            (Some(sharding), _) => {
                let text = sharding.as_opaque()?.1.strip_prefix("sharding<")?.trim_start();
                let (mesh, rest) = text.split_once(if text.starts_with('@') { ',' } else { '>' })?;
                Self::from_shardy(&Mesh::find(module, mesh)?, rest, rank, devices)
            }
            (None, Some(text)) if !text.is_empty() && !text.starts_with("{replicated") => {
                Self::from_hlo(text, rank, devices)
            }
            _ => Self::new(&vec![Vec::new(); rank], &(0..devices).collect::<Vec<_>>(), devices),
        }
    }

    /// `splits` are the axes that cut each dimension, and `order` is the device at each place of their grid.
    fn new(splits: &[Vec<Axis>], order: &[usize], devices: usize) -> Option<Self> {
        let counts = splits.iter().map(|axes| Axis::product(axes)).collect::<Option<_>>()?;
        let mut tiles = vec![None; devices];
        for (place, &device) in order.iter().enumerate() {
            *tiles.get_mut(device)? = Some(splits.iter().map(|axes| Axis::joint_coordinate(axes, place)).collect());
        }
        Some(Self { counts, tiles: tiles.into_iter().collect::<Option<_>>()? })
    }

    /// From `[{"x", "y":(1)2}, {}]` and whatever follows it.
    fn from_shardy(mesh: &Mesh, text: &str, rank: usize, devices: usize) -> Option<Self> {
        let (dimensions, rest) = between(text, "[", ']')?;
        let splits: Vec<Vec<Axis>> =
            dimensions.split('{').skip(1).map(|axes| mesh.axes(axes)).collect::<Option<_>>()?;
        // A mesh with no axes and no devices named stands for any.
        let order =
            if mesh.axes.is_empty() && mesh.devices == [0] { (0..devices).collect() } else { mesh.devices.clone() };
        (splits.len() == rank && !rest.contains("unreduced")).then(|| Self::new(&splits, &order, devices))?
    }

    /// From `{devices=[2,1]1,0}` or `{devices=[2,1,2]<=[2,2]T(1,0) last_tile_dim_replicate}`.
    fn from_hlo(text: &str, rank: usize, devices: usize) -> Option<Self> {
        let (grid, rest) =
            between(text, "devices=[", ']').filter(|_| !text.contains("manual") && !text.contains("unreduced"))?;
        let grid = Axis::grid(&numbers(grid)).filter(|grid| Axis::product(grid) == Some(devices))?;
        let order = match between(rest, "<=[", ']') {
            None => numbers(rest.split([' ', '}']).next()?),
            Some((shape, rest)) => {
                let source = Axis::grid(&numbers(shape))?;
                let permutation =
                    between(rest, "T(", ')').map_or((0..source.len()).collect(), |(axes, _)| numbers(axes));
                let moved: Vec<Axis> =
                    permutation.into_iter().map(|axis| source.get(axis).copied()).collect::<Option<_>>()?;
                let target = Axis::grid(&moved.iter().map(|axis| axis.size).collect::<Vec<_>>())?;
                let device =
                    |place| target.iter().zip(&moved).map(|(to, from)| to.coordinate(place) * from.stride).sum();
                (0..devices).map(device).collect()
            }
        };
        Self::new(&grid.get(..rank)?.iter().map(|&axis| vec![axis]).collect::<Vec<_>>(), &order, devices)
    }
}

#[cfg(test)]
mod tests {
    use super::{Mesh, Tiling};

    #[test]
    fn reads_xla_shardings() {
        assert_eq!(Tiling::from_hlo("{devices=[2,1]1,0}", 2, 2).unwrap().tiles, [[1, 0], [0, 0]]);
        let transposed = Tiling::from_hlo("{devices=[3,2]<=[2,3]T(1,0) last_tile_dim_replicate}", 1, 6).unwrap();
        assert_eq!(transposed.tiles, [[0], [1], [2], [0], [1], [2]]);
        assert_eq!(Tiling::from_hlo("{devices=[2]0,0}", 1, 2), None);
        assert_eq!(Tiling::from_hlo("{maximal device=1}", 1, 2), None);
    }

    #[test]
    fn reads_shardy_shardings() {
        let tiles = |mesh, sharding| Tiling::from_shardy(&Mesh::parse(mesh).unwrap(), sharding, 2, 4).unwrap().tiles;
        assert_eq!(tiles(r#"["x"=2, "y"=2]"#, r#"[{"y"}, {"x", ?}p1]"#), [[0, 0], [1, 0], [0, 1], [1, 1]]);
        assert_eq!(tiles(r#"["x"=2, "y"=2]"#, r#"[{}, {"y", "x"}]"#), [[0, 0], [0, 2], [0, 1], [0, 3]]);
        assert_eq!(
            tiles(r#"["x"=4], device_ids=[3, 2, 1, 0]"#, r#"[{"x":(2)2}, {}]"#),
            [[1, 0], [0, 0], [1, 0], [0, 0]]
        );
    }
}

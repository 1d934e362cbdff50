//! Walks a point to a goal, down the gradient that hloc took in `build.rs`.

mod distance {
    include!(concat!(env!("OUT_DIR"), "/distance.rs"));
}

fn main() -> Result<(), distance::Error> {
    let mut model = distance::Model::new()?;
    let (mut point, goal) = ([0.0; 3], [1.0, 2.0, 3.0]);
    let (mut squared, mut slope) = (0.0, [0.0; 3]);
    for _ in 0..30 {
        model.call(&point, &goal, &mut squared, &mut slope)?;
        point.iter_mut().zip(slope).for_each(|(coordinate, slope)| *coordinate -= 0.25 * slope);
    }
    println!("reached {point:.3?}");
    Ok(())
}

fn main() -> Result<(), hloc_build::Error> {
    hloc_build::Module::new("distance.mlir").grad("0").compile("distance")
}

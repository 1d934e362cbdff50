//! `hloc doctor`: tries the compiler and each outside tool.

use anyhow::{Result, anyhow, ensure};
use hloc_dialects::ir::{Element, Shape};
use hloc_differentiate::enzyme;

use crate::arrays::Array;
use crate::device::{Vendor, plugins};
use crate::emit::library;
use crate::target::Machine;
use crate::tools::linker::Linker;
use crate::{Executable, Options, Source, pipeline};

const SQUARE: &str = "func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %0 = stablehlo.multiply %x, %x : tensor<f32>
  return %0 : tensor<f32>
}";

pub fn run() -> Result<()> {
    let options = Options::new(Machine::new(None, None)?);
    println!("hloc {}", *super::VERSION);
    let findings = [("compiler", try_compiler(&options)), ("enzyme", try_enzyme()), ("linker", try_linker(&options))];
    for (name, finding) in &findings {
        match finding {
            Ok(details) => println!("{name:<10}ok      {details}"),
            Err(error) => println!("{name:<10}FAILED  {}", format!("{error:#}").replace('\n', "; ")),
        }
    }
    for vendor in Vendor::ALL {
        let (name, (package, version)) = (vendor.name(), plugins::package(vendor));
        match plugins::is_installed(vendor) {
            true => println!("{name:<10}ok      {package} {version}, in {}", plugins::folder(vendor).display()),
            false => println!("{name:<10}absent  only --target {name} needs it: `hloc setup {name}`"),
        }
    }
    ensure!(findings.iter().all(|(_, finding)| finding.is_ok()), "hloc is not fully set up");
    Ok(())
}

fn square() -> Source<'static> {
    Source { name: "square.mlir".to_owned(), bytes: SQUARE.as_bytes().into() }
}

fn try_compiler(options: &Options) -> Result<String> {
    let artifact = crate::compile(square(), options)?;
    let three = Array::from_bytes(&Shape::scalar(Element::F32), &3f32.to_le_bytes())?;
    let results = Executable::load(&artifact.object, artifact.interface)?.run(&[three], None)?;
    ensure!(*results[0].data == 9f32.to_le_bytes(), "3 squared did not come to 9");
    Ok(format!("{}, CPU {}", options.machine.triple, options.machine.cpu))
}

fn try_enzyme() -> Result<String> {
    let installation = enzyme::self_test().map_err(|problem| anyhow!(problem))?;
    Ok(installation.library.display().to_string())
}

fn try_linker(options: &Options) -> Result<String> {
    library::write_shared(pipeline::lower(square(), options)?, &options.machine, "square", &tempfile::tempfile()?)?;
    Ok(match Linker::find(&options.machine)? {
        Linker::Lld(path) => path.display().to_string(),
        Linker::System(path) => format!("{}, for this platform only; `hloc setup linker` gets lld", path.display()),
    })
}

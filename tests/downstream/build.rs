//! Generates this crate's ops, and the ops of the starter specs that `opsmith new` writes.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    opsmith_gen::build("specs");

    let starter_directory = "../../generator/src/skeletons";
    println!("cargo::rerun-if-changed={starter_directory}");
    opsmith_gen::render(starter_directory)?.write(std::env::var("OUT_DIR")? + "/starters")?;
    Ok(())
}

//! The `opsmith` command.

use std::io::{self, IsTerminal, Write, stderr, stdout};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Args, Parser};
use opsmith_gen::{Error, FileDiff, Files, Manifest, OpEntry, Skeleton, Target};

/// The number of diffs that `check` prints. One change to a spec causes similar diffs in many files.
const MAX_DIFFS: usize = 3;

/// Generates WGSL, CUDA and Rust launchers from TOML specs of GPU ops.
#[derive(Parser)]
#[command(name = "opsmith", version)]
enum Command {
    /// Write a working spec to start from
    New {
        /// The op's name, in snake case
        name: String,
        /// The structure of the op's kernel
        #[arg(long, value_name = "KIND", default_value = "map")]
        skeleton: Skeleton,
        #[command(flatten)]
        specs: Specs,
    },
    /// Generate the shaders and launchers of every spec
    Generate(Output),
    /// Fail if the output is stale, missing or orphaned
    Check(Output),
    /// Print each op's skeleton, number of variants and dtypes
    List(Specs),
    /// Print the dtypes that each method takes, as a Markdown table
    Table(Specs),
    /// Print one variant of an op
    Show {
        /// The op's name
        op: String,
        /// One dtype for each dtype variable [default: the first variant]
        dtypes: Vec<String>,
        /// The target whose shader to print
        #[arg(long, default_value = "portable")]
        target: Target,
        #[command(flatten)]
        specs: Specs,
    },
    /// Print the entry points, bindings and params of every shader, as JSON
    Manifest(Specs),
    /// Print the JSON Schema of a spec, for an editor
    Schema,
}

#[derive(Args)]
struct Specs {
    /// The directory of specs
    #[arg(long = "specs", value_name = "DIR", default_value = "specs")]
    directory: PathBuf,
}

#[derive(Args)]
struct Output {
    #[command(flatten)]
    specs: Specs,
    /// The directory of generated files
    #[arg(long, value_name = "DIR", default_value = "shaders-gen")]
    out: PathBuf,
    /// Unroll short loops in the WGSL, as opsmith's runtime does when it loads a shader
    #[arg(long)]
    unrolled: bool,
}

impl Output {
    fn render(&self) -> Result<Files, Error> {
        let files = opsmith_gen::render(&self.specs.directory)?;
        Ok(if self.unrolled { files.unroll_loops() } else { files })
    }
}

fn run_command(command: Command) -> Result<ExitCode, Error> {
    match command {
        Command::New { name, skeleton, specs } => {
            let path = opsmith_gen::start_spec(specs.directory, &name, skeleton)?;
            eprintln!("wrote {}", path.display());
        }
        Command::Generate(output) => {
            let files = output.render()?;
            let changed_count = files.write(&output.out)?.len();
            eprintln!("{}: {} files, {changed_count} changed", output.out.display(), files.iter().count());
        }
        Command::Check(output) => return check_output(&output.render()?, &output.out),
        Command::List(specs) => print_stdout(&format_op_list(&opsmith_gen::manifest(specs.directory)?))?,
        Command::Table(specs) => print_stdout(&opsmith_gen::manifest(specs.directory)?.dtype_table())?,
        Command::Show { op, dtypes, target, specs } => {
            print_stdout(&opsmith_gen::show(specs.directory, &op, &dtypes, target)?)?
        }
        Command::Manifest(specs) => {
            print_stdout(&format!("{:#}\n", serde_json::json!(opsmith_gen::manifest(specs.directory)?)))?
        }
        Command::Schema => print_stdout(&opsmith_gen::schema())?,
    }
    Ok(ExitCode::SUCCESS)
}

fn check_output(files: &Files, output_directory: &Path) -> Result<ExitCode, Error> {
    let diffs = files.compare(output_directory)?;
    if diffs.is_empty() {
        eprintln!("{} is up to date", output_directory.display());
        return Ok(ExitCode::SUCCESS);
    }
    let stale_paths = diffs.iter().filter_map(|diff| if let FileDiff::Stale(path) = diff { Some(path) } else { None });
    for path in stale_paths.take(MAX_DIFFS) {
        eprintln!("{}", files.diff(output_directory, path)?);
    }
    diffs.iter().for_each(|diff| eprintln!("{diff}"));
    eprintln!("error: {} does not match the specs; run `opsmith generate`", output_directory.display());
    Ok(ExitCode::FAILURE)
}

fn format_op_list(manifest: &Manifest) -> String {
    let name_width = manifest.ops.iter().map(|op| op.name.len()).max().unwrap_or_default().max("op".len());
    let format_row = |name: &str, skeleton: &str, variants: &str, dtypes: &str| {
        format!("{name:name_width$}  {skeleton:8}  {variants:>8}  {dtypes}").trim_end().to_owned() + "\n"
    };
    let format_op = |op: &OpEntry| {
        let matrix: Vec<_> = op.dtypes.iter().map(|(var, members)| format!("{var}: {}", members.join(" "))).collect();
        format_row(&op.name, op.skeleton.name(), &op.variants.len().to_string(), &matrix.join("; "))
    };
    format_row("op", "skeleton", "variants", "dtypes") + &manifest.ops.iter().map(format_op).collect::<String>()
}

fn print_stdout(text: &str) -> Result<(), Error> {
    match stdout().write_all(text.as_bytes()) {
        // A reader such as `head` may close the pipe early.
        Err(source) if source.kind() != io::ErrorKind::BrokenPipe => Err(Error::Io { path: "stdout".into(), source }),
        _ => Ok(()),
    }
}

fn main() -> ExitCode {
    run_command(Command::parse()).unwrap_or_else(|error| {
        match error {
            Error::Spec(diagnostics) if stderr().is_terminal() => eprintln!("{}", diagnostics.colored()),
            Error::Spec(diagnostics) => eprintln!("{diagnostics}"),
            other => eprintln!("error: {other}"),
        }
        ExitCode::FAILURE
    })
}

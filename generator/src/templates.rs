//! The tera templates, compiled once.

use std::io::Cursor;
use std::sync::{LazyLock, mpsc};
use std::thread;
use std::time::Duration;

use serde::Serialize;
use tera::{Context, Tera};

use crate::ir::Fragment;
use crate::skeletons;

/// The stack that the deepest allowed WGSL needs, when naga is unoptimised as in a build script.
pub const STACK_BYTES: usize = 128 << 20;
const MAX_OUTPUT_BYTES: usize = 1 << 20;
const TIMEOUT: Duration = Duration::from_secs(10);

macro_rules! embed {
    ($($name:literal),* $(,)?) => { [$(($name, include_str!(concat!("../templates/", $name)))),*] };
}

static TERA: LazyLock<Tera> = LazyLock::new(|| {
    let mut tera = Tera::new();
    let fixed = embed![
        "intrinsics/access_checks.wgsl",
        "intrinsics/arithmetic.wgsl",
        "intrinsics/builtins.wgsl",
        "intrinsics/common.wgsl",
        "intrinsics/components.wgsl",
        "intrinsics/constants.wgsl",
        "intrinsics/convert.wgsl",
        "intrinsics/dtype.wgsl",
        "intrinsics/errors.wgsl",
        "intrinsics/f64_math.wgsl",
        "intrinsics/list.wgsl",
        "intrinsics/numbers.wgsl",
        "intrinsics/params.wgsl",
        "intrinsics/random.wgsl",
        "intrinsics/team.wgsl",
        "intrinsics/tensor.wgsl",
        "intrinsics/wide.wgsl",
        "intrinsics/workgroup.wgsl",
        "cuda/file.cu",
        "rust/custom.rs",
        "rust/methods.rs",
        "rust/skeleton.rs",
        "rust/table.rs",
    ];
    let of_skeletons = skeletons::list_templates().map(|template| (template.name, template.text));
    tera.add_raw_templates(fixed.into_iter().chain(of_skeletons))
        .unwrap_or_else(|error| panic!("a built-in template is broken: {error}"));
    tera
});

fn to_context(values: &impl Serialize) -> Context {
    Context::from_serialize(values).expect("a context is a struct")
}

fn render_context(name: &str, context: &Context) -> String {
    TERA.render(name, context).unwrap_or_else(|error| panic!("a built-in template is broken: {error}"))
}

/// Renders a built-in template. A spec's text is only ever a value in these, so it cannot make them fail.
pub fn render(name: &str, values: &impl Serialize) -> String {
    render_context(name, &to_context(values))
}

/// Renders each of a skeleton's `fragments`, which sees its own `entry` and `options` besides `values`.
pub fn render_fragments(fragments: &[Fragment], values: &impl Serialize) -> impl Iterator<Item = String> {
    #[derive(Serialize)]
    struct Entry {
        name: &'static str,
        doc: &'static str,
    }
    let mut context = to_context(values);
    fragments.iter().map(move |fragment| {
        context.insert("entry", &fragment.entry_point.map(|entry| Entry { name: entry.name, doc: entry.doc }));
        context.insert("options", &fragment.options);
        render_context(fragment.template.name, &context)
    })
}

/// Renders a spec's template, which may never end. tera cannot be interrupted, so on a timeout its thread is abandoned.
pub fn render_untrusted(template: String, values: &impl Serialize) -> tera::TeraResult<String> {
    let (context, (sender, receiver)) = (to_context(values), mpsc::channel());
    let render = move || {
        let mut output = Cursor::new(vec![0; MAX_OUTPUT_BYTES].into_boxed_slice());
        let result = TERA.render_str_to(&template, &context, false, &mut output);
        let written = &output.get_ref()[..output.position() as usize];
        sender.send(match written.len() {
            MAX_OUTPUT_BYTES => Err(tera::Error::message(format!(
                "template output exceeds the limit of {} KiB",
                MAX_OUTPUT_BYTES / 1024
            ))),
            _ => result.map(|()| String::from_utf8_lossy(written).into_owned()),
        })
    };
    thread::Builder::new().stack_size(STACK_BYTES).spawn(render).map_err(tera::Error::message)?;
    let message = format!("template rendering exceeds the timeout of {} seconds", TIMEOUT.as_secs());
    receiver.recv_timeout(TIMEOUT).map_err(|_| tera::Error::message(message))?
}

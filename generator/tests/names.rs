//! No built-in name can break a spec, and specs in format 1 still find the helpers that have been renamed.

use std::collections::BTreeSet;
use std::fs;

use opsmith_gen::Files;

fn render_spec(spec: &str) -> Files {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("example.toml"), spec).unwrap();
    opsmith_gen::render(directory.path()).unwrap_or_else(|error| panic!("{error}"))
}

fn render_custom_kernel(wgsl: &str) -> Files {
    let bindings = r#"{ team = { in = "T" }, out = { out = "T" } }"#;
    render_spec(&format!(
        "doc = ''\nskeleton = 'custom'\ndtypes = {{ T = 'u32' }}\nbindings = {bindings}\nwgsl = '''\n{wgsl}'''"
    ))
}

/// The names of the top-level declarations in all WGSL files.
fn list_declared_names(files: &Files) -> BTreeSet<&str> {
    let lines = files.iter().filter(|(path, _)| path.ends_with(".wgsl")).flat_map(|(_, text)| text.lines());
    let declarations = lines.filter_map(|line| {
        let keywords = ["fn ", "struct ", "const ", "alias ", "override "];
        let variable = || line.split_once("var<")?.1.split_once("> ").map(|(_, rest)| rest);
        keywords.iter().find_map(|keyword| line.strip_prefix(keyword)).or_else(variable)
    });
    declarations.filter_map(|rest| rest.split(|c: char| !c.is_alphanumeric() && c != '_').next()).collect()
}

#[test]
fn a_spec_may_declare_every_name_that_its_skeleton_declares() {
    for skeleton in ["map", "remap", "scatter", "reduce", "row", "scan", "compact"] {
        let path = format!("{}/src/skeletons/{skeleton}/starter_{skeleton}.toml", env!("CARGO_MANIFEST_DIR"));
        let mut spec: toml::Table = fs::read_to_string(path).unwrap().parse().unwrap();
        let (files, wgsl) = (render_spec(&spec.to_string()), spec["wgsl"].as_str().unwrap().to_owned());

        let spec_words: BTreeSet<_> = wgsl.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
        let builtin_names: Vec<_> = list_declared_names(&files).difference(&spec_words).copied().collect();
        assert!(builtin_names.len() > 20 && builtin_names.contains(&"Divisor"), "{skeleton}: {builtin_names:?}");
        let declarations: String = builtin_names.iter().map(|name| format!("\nconst {name} = 1u;")).collect();
        spec["wgsl"] = (wgsl + &declarations).into();
        assert!(list_declared_names(&render_spec(&spec.to_string())).contains("Divisor_of_spec"), "{skeleton}");
    }
}

#[test]
fn an_entry_point_and_an_accessor_keep_their_names_when_helpers_have_the_same() {
    // `divide` calls a helper named `multiply_high`, and the binding `team` has accessors that start with `team_`.
    let files = render_custom_kernel(
        r#"{{ <entry_point name="multiply_high" threads={32}/> }}
            out_store(thread, divide(team_load(thread), divisor(vec4u(1u, 1u, 0u, 0u))));
        }"#,
    );
    let names = list_declared_names(&files);
    assert!(
        ["multiply_high", "opsmith_multiply_high", "team_load"].iter().all(|name| names.contains(name)),
        "{names:?}"
    );
}

#[test]
fn format_1_helper_names_give_the_same_files_as_the_present_ones() {
    let template = r#"{{ <team_entry_point name="main" threads={256} target={target}/> }}
        $set(0u, thread);
        let words = $shift(vec4u(team_$load(thread)[0]), vec4u($tile_len), {{ dtypes.T.$format.width }}u);
        let k = $count(thread) % 4u; // {{ dtypes.T.$representation }}
        out_$store(thread, {{ <$element tensor={tensors[0]} $vector="words"/> }});
    }"#;
    let names = [
        ("$set", ["set_marks", "set_flags"]),
        ("$shift", ["straddle", "funnel_shift_128"]),
        ("$load", ["packet4", "load4"]),
        ("$tile_len", ["MARKED_TILE", "FLAG_TILE_LEN"]),
        ("$format", ["seen", "compute"]),
        ("$representation", ["seen_as", "representation"]),
        ("$count", ["count_marks", "count_flags"]),
        ("$store", ["store_alone", "store_exclusive"]),
        ("$element", ["lane", "get_element"]),
        ("$vector", ["packet", "vector"]),
    ];
    let [format_1, present] = [0, 1].map(|version| {
        render_custom_kernel(
            &names.iter().fold(template.to_owned(), |text, (key, names)| text.replace(key, names[version])),
        )
    });
    assert_eq!(format_1, present);
}

#[test]
fn a_format_1_spec_keeps_its_own_declarations_of_old_and_present_helper_names() {
    let files = render_custom_kernel(
        r#"fn straddle(x: u32) -> u32 { return x + 1u; }
        fn funnel_shift(x: u32) -> u32 { return x + 2u; }
        {{ <entry_point name="main" threads={32}/> }}
            out_store(thread, funnel(straddle(thread), funnel_shift(thread), 3u));
        }"#,
    );
    let shader = files.get("wgsl/example/example_u32.wgsl").unwrap();
    assert!(shader.contains("funnel_shift(straddle(thread), funnel_shift_of_spec(thread), 3u)"), "{shader}");
}

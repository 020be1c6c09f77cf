//! Unrolls the short counting loops of a generated WGSL shader.
//!
//! WGSL has no unroll hint, and a driver that leaves such a loop rolled moves the arrays that it indexes out of
//! registers. The generated files stay rolled, so that they are short and readable. This pass relies on their layout,
//! in which a block's closing brace is alone on its line, at the indent of the opening line.

const MAX_COUNT: u32 = 64;
/// The limit on the lines of one unrolled loop, including the loops nested in it.
const MAX_LINES: usize = 8192;

/// Returns `source` with each `for (var k = 0u; k < N; k++)` unrolled, where `N` is a constant of at most 64.
///
/// This is the text that opsmith's runtime compiles. A loop of any other form is left as it is.
pub fn unroll_loops(source: &str) -> String {
    let lines: Vec<&str> = source.lines().collect();
    unroll_lines(&lines, &lines).join("\n")
}

fn unroll_lines(mut lines: &[&str], file: &[&str]) -> Vec<String> {
    let mut out = Vec::new();
    while let Some((line, rest)) = lines.split_first() {
        lines = rest;
        let Some((counter, count, body)) = parse_counting_loop(line, rest, file) else {
            out.push((*line).to_owned());
            continue;
        };
        lines = &rest[body.len() + 1..];
        let body = unroll_lines(body, file);
        if body.len() * count as usize > MAX_LINES {
            out.extend([(*line).to_owned()].into_iter().chain(body).chain(["}".to_owned()]));
            continue;
        }
        // A variable, so that naga does not evaluate, and maybe reject, what a branch would have skipped.
        out.push(format!("{{ var {counter} = 0u;"));
        for value in 0..count {
            out.extend(
                [format!("{counter} = {value}u; {{")].into_iter().chain(body.iter().cloned()).chain(["}".to_owned()]),
            );
        }
        out.push("}".to_owned());
    }
    out
}

/// The counter, count and body of `for (var k = 0u; k < COUNT; k++) {`, if the body neither exits early nor modifies the counter.
fn parse_counting_loop<'a>(line: &'a str, rest: &'a [&'a str], file: &[&str]) -> Option<(&'a str, u32, &'a [&'a str])> {
    let (indent, head) = line.split_at(line.len() - line.trim_start().len());
    let (counter, head) = head.strip_prefix("for (var ")?.split_once(" = 0u; ")?;
    let bound = head.strip_prefix(&format!("{counter} < "))?.strip_suffix(&format!("; {counter}++) {{"))?;
    let count = parse_literal(bound).or_else(|| find_constant(bound, file)).filter(|&count| count <= MAX_COUNT)?;

    let end = rest
        .iter()
        .position(|line| !line.is_empty() && !line.strip_prefix(indent).is_some_and(|text| text.starts_with(' ')))?;
    let body = &rest[..end];
    let is_irregular = body.iter().any(|line| line.contains("/*") || alters_iteration(line, counter));
    (rest[end].strip_prefix(indent) == Some("}") && !is_irregular).then_some((counter, count, body))
}

fn parse_literal(text: &str) -> Option<u32> {
    text.strip_suffix('u')?.parse().ok()
}

/// The value of `const NAME = 8u;`, if that is the only declaration of the name.
fn find_constant(name: &str, file: &[&str]) -> Option<u32> {
    let declares = |line: &str| {
        line.match_indices(name).any(|(offset, _)| {
            let (before, after) = (&line[..offset], &line[offset + name.len()..]);
            let next = after.trim_start();
            // Only a declaration puts a type or a value after the name of a constant, maybe on the next line.
            let is_declaration =
                next.is_empty() || next.starts_with([':', '=']) || next.starts_with("//") || next.starts_with("/*");
            !before.ends_with(is_word) && is_declaration && !next.starts_with("==")
        })
    };
    let mut declarations = file.iter().filter(|line| declares(line));
    let declaration = declarations.next().filter(|_| declarations.next().is_none())?;
    parse_literal(declaration.strip_prefix("const ")?.strip_prefix(name)?.strip_prefix(" = ")?.strip_suffix(';')?)
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Whether a line may leave an iteration early, or change the counter.
fn alters_iteration(line: &str, counter: &str) -> bool {
    let code = line.split("//").next().unwrap_or_default();
    let changes = code.match_indices(counter).any(|(offset, _)| {
        let (before, after) = (&code[..offset], &code[offset + counter.len()..]);
        let is_whole_word = !before.ends_with(is_word) && !after.starts_with(is_word);
        let operator = after.trim_start_matches([' ', ')']);
        let assigns = ["++", "--", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="]
            .iter()
            .any(|assignment| operator.starts_with(assignment))
            || (operator.starts_with('=') && !operator.starts_with("=="));
        let prefix = before.trim_end_matches([' ', '(']);
        let is_borrowed = prefix
            .strip_suffix('&')
            .is_some_and(|left| left.trim_end().is_empty() || left.trim_end().ends_with(['(', ',', '=', '*']));
        is_whole_word && (assigns || is_borrowed)
    });
    changes || code.split(|c| !is_word(c)).any(|word| word == "break" || word == "continue")
}

#[cfg(test)]
mod tests {
    use super::unroll_loops;

    fn make_shader(bound: &str, body: &str) -> String {
        format!("const N = 2u;\nfn f() {{\n    for (var k = 0u; k < {bound}; k++) {{\n        {body}\n    }}\n}}")
    }

    #[test]
    fn short_counting_loop_is_unrolled() {
        let expected = "const N = 2u;\nfn f() {\n{ var k = 0u;\nk = 0u; {\n        a[k] = b & k;\n}\nk = 1u; {\n        a[k] = b & k;\n}\n}\n}";
        assert_eq!(unroll_loops(&make_shader("2u", "a[k] = b & k;")), expected);
        assert_eq!(unroll_loops(&make_shader("N", "a[k] = b & k;")), expected);
    }

    #[test]
    fn other_loops_are_unchanged() {
        let bodies = [
            "break;",
            "if a { continue; }",
            "k++;",
            "k += 2u;",
            "k = 1u;",
            "g(&k);",
            "let p = &(k);",
            "let N = 3u;",
            "let N=3u;",
            "var N : u32;",
        ];
        let sources = bodies
            .map(|body| make_shader("N", body))
            .into_iter()
            .chain(["65u", "n", "N + 1u"].map(|bound| make_shader(bound, "g();")));
        sources.for_each(|source| assert_eq!(unroll_loops(&source), source));
    }
}

//! Runs the examples that the functions carry, and holds docs/functions.md to their help.
//!
//! `REWRITE=1 cargo test --test main -- functions` writes the page's generated part anew.

use std::{env, fs};

use libtest_mimic::{Failed, Trial};
use thalweg_engine::{FAMILIES, Function, datafusion_functions, eval};

const START: &str = "by tests/functions.rs. -->\n";
const END: &str = "<!-- End of the generated part. -->";
const FURTHER: &str = "## DataFusion's further functions

These have the meaning and the other names that DataFusion 55 gives them, but never take text for a number.
Those for vectors, such as `array_avg` and `inner_product`, take only lists of floats.";

pub fn trials() -> Vec<Trial> {
    let examples = FAMILIES.iter().map(|(title, functions)| {
        Trial::test(format!("functions: the examples under \"{title}\""), || functions.iter().try_for_each(examples))
    });
    examples.chain([Trial::test("functions: the reference is up to date", reference)]).collect()
}

fn examples(function: &Function) -> Result<(), Failed> {
    if function.examples.is_empty() {
        return Err(format!("{} has no example", function.name()).into());
    }
    for (call, wanted) in function.examples {
        match eval(call) {
            Ok(value) if value.as_deref().unwrap_or("NULL") == *wanted => {}
            found => return Err(format!("{call} gave {found:?} instead of {wanted}").into()),
        }
    }
    Ok(())
}

fn reference() -> Result<(), Failed> {
    let path = crate::case::repository().join("docs/functions.md");
    let page = fs::read_to_string(&path)?;
    let (before, rest) = page.split_once(START).ok_or("the page lacks its first mark")?;
    let (_, after) = rest.split_once(END).ok_or("the page lacks its second mark")?;
    let wanted = [before, START, &generated(), END, after].concat();
    if env::var_os("REWRITE").is_some() {
        fs::write(path, wanted)?;
    } else if page != wanted {
        return Err("docs/functions.md has drifted from the functions' help; run this test with REWRITE=1".into());
    }
    Ok(())
}

fn generated() -> String {
    let family = |(title, functions): &(&str, &[Function])| {
        let rows: String = functions.iter().map(row).collect();
        format!("\n## {title}\n\n| Call | Meaning | Examples |\n|---|---|---|\n{rows}")
    };
    let mut further: Vec<String> = datafusion_functions().map(|name| format!("`{name}`")).collect();
    further.sort();
    let further: Vec<String> = further.chunks(6).map(|line| line.join(", ")).collect();
    let ours: String = FAMILIES.iter().map(family).collect();
    format!("{ours}\n{FURTHER}\n\n{}.\n\n", further.join(",\n"))
}

fn row(function: &Function) -> String {
    let aliases: Vec<String> = function.aliases().map(|alias| format!("`{alias}`")).collect();
    let also = if aliases.is_empty() { String::new() } else { format!(" Also named {}.", aliases.join(" and ")) };
    let examples: Vec<String> =
        function.examples.iter().map(|(call, value)| format!("`{call}` is `{value}`")).collect();
    let cells = [format!("`{}`", function.signature), format!("{}{also}", function.help), examples.join("<br>")];
    format!("| {} |\n", cells.map(|cell| cell.replace('|', "\\|")).join(" | "))
}

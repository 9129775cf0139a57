//! What C headers promise to a compiled program, in a form that can be compared.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::process::Command;

use vendor_header::identifiers;

use crate::Run;

/// Each constant's value, type's layout, field's offset and function's signature, by its name.
pub type Facts = BTreeMap<String, String>;

const PROBE: &str = r#"
#include <iostream>
#include <type_traits>
#include <typeinfo>
template <class T> void show(T value) { std::cout << +value << " of " << typeid(T).name() << '\n'; }
void show(const char *text) { std::cout << text << '\n'; }
#define CONSTANT(id) std::cout << #id "\t", show(id);
#define FUNCTION(id) std::cout << #id "\t" << typeid(id).name() << '\n';
#define TYPE(id) std::cout << #id "\t" << typeid(id).name() << " aligned to " << alignof(id) \
    << "\nsizeof " #id "\t" << sizeof(id) << '\n';
#define FIELD(type, id) std::cout << #type "." #id "\t" << typeid(decltype(type::id)).name() << " at " \
    << offsetof(type, id) << '\n';
"#;

/// The facts of the header `file` in `folder` and of those that it includes, as a compiler sees them.
pub fn of(folder: &Path, file: &str) -> Facts {
    let scratch = tempfile::tempdir().expect("a temporary folder");
    let [source, probe] = ["probe.cpp", "probe"].map(|name| scratch.path().join(name));
    let header = folder.join(file);
    let preprocess = |flag| Command::new("cc").args(["-E", flag]).arg(&header).succeeds().stdout;

    let declarations = preprocess("-P");
    let mut lines: BTreeSet<String> = identifiers(&declarations).filter_map(probe_of_name).collect();
    lines.extend(preprocess("-dM").lines().filter_map(probe_of_macro));
    lines.extend(fields(&declarations).map(|(record, field)| format!("FIELD({record}, {field})\n")));
    let body: String = lines.into_iter().collect();
    fs::write(&source, format!("{PROBE}int main() {{\n{body}}}\n")).expect("a writable folder");

    Command::new("c++").arg("-include").arg(&header).arg(&source).arg("-o").arg(&probe).succeeds();
    let printed = Command::new(probe).succeeds().stdout;
    let fact = |line: &str| line.split_once('\t').map(|(name, value)| (name.to_owned(), value.to_owned()));
    printed.lines().filter_map(fact).collect()
}

/// One line for each fact of `promised` that is not so in `found`.
pub fn differences(promised: &Facts, found: &Facts) -> Vec<String> {
    let changed = promised.iter().filter(|&(name, value)| found.get(name) != Some(value));
    changed.map(|(name, value)| format!("{name}: {value:?} became {:?}", found.get(name))).collect()
}

fn probe_of_name(name: &str) -> Option<String> {
    let rest = ["ur", "ferrule", "UR_", "FERRULE_"].iter().find_map(|prefix| name.strip_prefix(prefix))?;
    let kind = if name.starts_with(char::is_uppercase) {
        "CONSTANT"
    } else if rest.starts_with(char::is_uppercase) {
        "FUNCTION"
    } else if rest.starts_with('_') && rest.ends_with("_t") {
        "TYPE"
    } else {
        return None;
    };
    Some(format!("{kind}({name})\n"))
}

fn probe_of_macro(line: &str) -> Option<String> {
    let (name, value) = line.strip_prefix("#define ")?.split_once(' ')?;
    let is_value = !name.contains('(') && !value.is_empty() && !value.contains("__attribute__");
    probe_of_name(name).filter(|_| is_value)
}

/// Each struct or union of ours, with each of its fields.
fn fields(declarations: &str) -> impl Iterator<Item = (&str, &str)> {
    let records = declarations.split("typedef").filter_map(|typedef| {
        let (head, rest) = typedef.split_once('{')?;
        let (kind, name) = head.trim().split_once(' ')?;
        (["struct", "union"].contains(&kind) && probe_of_name(name).is_some())
            .then_some((name, rest.split_once('}')?.0))
    });
    records.flat_map(|(record, body)| {
        // The name ends the declaration, but for an array's length or a function's parameters.
        let name = |field| identifiers(str::split(field, ['[', ')']).next()?).last();
        body.split(';').filter_map(name).map(move |field| (record, field))
    })
}

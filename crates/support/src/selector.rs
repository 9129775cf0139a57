//! `ONEAPI_DEVICE_SELECTOR`: its grammar, and what it selects. Both follow libsycl.

use std::fmt;

use ferrule_abi::*;

use crate::backend::BackendName;
use crate::env;
use crate::text::quoted;

pub const VARIABLE: &str = "ONEAPI_DEVICE_SELECTOR";

/// The longest selector, in bytes.
pub const MAX_LENGTH: usize = 16 << 10;

/// A parsed selector. The default one selects every root device.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selector {
    accepts: Vec<Filter>,
    discards: Vec<Filter>,
}

/// One device of a term, such as the `cuda:1` of `cuda:0,1`.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Filter {
    backend: BackendFilter,
    kind: Option<ur_device_type_t>,
    /// The root device, then up to two levels of sub-devices.
    path: Vec<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum BackendFilter {
    Any,
    Named(BackendName),
    /// A name that libsycl knows and Ferrule has no adapter for.
    Absent,
}

/// Which of a list of sibling devices to take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Every,
    Index(usize),
}

impl Step {
    pub fn takes(self, index: usize) -> bool {
        self == Self::Every || self == Self::Index(index)
    }
}

/// A root device, as a selector sees it.
#[derive(Clone, Copy, Debug)]
pub struct Root {
    pub backend: Option<BackendName>,
    /// Its place among the devices of all its backend's platforms.
    pub index: usize,
    pub kind: Raw<ur_device_type_t>,
}

impl Selector {
    pub fn from_env() -> Result<Self, SelectorError> {
        Self::parse(&env::text(VARIABLE).unwrap_or_default())
    }

    /// Case and spaces around a word do not matter, and empty text selects everything.
    pub fn parse(text: &str) -> Result<Self, SelectorError> {
        let mut selector = Self::default();
        let parsed = match text.len() {
            ..=MAX_LENGTH => {
                words(text, ';').filter(|term| !term.is_empty()).try_for_each(|term| selector.add(term))
            }
            length => Err((text, format!("{length} bytes is over the limit of {MAX_LENGTH}"))),
        };
        parsed.map(|()| selector).map_err(|(place, problem)| SelectorError::new(text, place, problem))
    }

    fn add<'a>(&mut self, term: &'a str) -> Result<(), Mistake<'a>> {
        let (filters, rest) = match term.strip_prefix('!') {
            Some(rest) => (&mut self.discards, rest),
            None if self.discards.is_empty() => (&mut self.accepts, term),
            None => {
                return Err((term, "accepting terms must come before those that start with \"!\"".into()));
            }
        };
        let (name, devices) =
            rest.split_once(':').map_or((rest, None), |(name, devices)| (name, Some(devices)));
        let backend = parse_backend(name.trim())?;
        let Some(devices) = devices else {
            return Err((&term[term.len()..], format!("expected \":\" and devices, as in \"{name}:*\"")));
        };
        if let Some(colon) = devices.find(':') {
            return Err((&devices[colon..], "a term has one \":\", and terms are joined by \";\"".into()));
        }
        for device in words(devices, ',') {
            filters.push(parse_device(backend, device)?);
        }
        Ok(())
    }

    /// Whether an accepting term has this backend's name, as opposed to `*`.
    pub fn names(&self, backend: BackendName) -> bool {
        self.accepts.iter().any(|filter| filter.backend == BackendFilter::Named(backend))
    }

    /// Whether any device of this backend could be selected.
    pub fn may_select(&self, backend: Option<BackendName>) -> bool {
        let discards_all = |filter: &Filter| filter.kind.is_none() && filter.path[0] == Step::Every;
        (self.accepts.is_empty() || self.accepts.iter().any(|filter| filter.covers(backend)))
            && !self.discards.iter().any(|filter| filter.covers(backend) && discards_all(filter))
    }

    /// What is selected of `root`, as paths down from it. An empty path is the root itself.
    ///
    /// As in libsycl, to discard a sub-device is to discard its whole root.
    pub fn paths(&self, root: Root) -> Vec<&[Step]> {
        if self.discards.iter().any(|filter| filter.matches(root)) {
            Vec::new()
        } else if self.accepts.is_empty() {
            vec![&[]]
        } else {
            self.accepts
                .iter()
                .filter(|filter| filter.matches(root))
                .map(|filter| &filter.path[1..])
                .collect()
        }
    }
}

impl Filter {
    fn covers(&self, backend: Option<BackendName>) -> bool {
        self.backend == BackendFilter::Any || Some(self.backend) == backend.map(BackendFilter::Named)
    }

    fn matches(&self, root: Root) -> bool {
        self.covers(root.backend)
            && self.kind.is_none_or(|kind| root.kind == kind)
            && self.path[0].takes(root.index)
    }
}

/// The part of the selector that is wrong, and what is wrong with it.
type Mistake<'a> = (&'a str, String);

fn words(text: &str, separator: char) -> impl Iterator<Item = &str> {
    text.split(separator).map(str::trim)
}

fn expected<'a>(what: &str, found: &'a str) -> Mistake<'a> {
    let instead = if found.is_empty() { "nothing".into() } else { quoted(found) };
    (found, format!("expected {what}, found {instead}"))
}

fn parse_backend(word: &str) -> Result<BackendFilter, Mistake<'_>> {
    match word.to_ascii_lowercase().as_str() {
        "*" => Ok(BackendFilter::Any),
        "host" | "offload" => Ok(BackendFilter::Absent),
        name => {
            let backend = BackendName::ALL.into_iter().find(|backend| backend.as_str() == name);
            let names = BackendName::ALL.map(BackendName::as_str).join(", ");
            backend
                .map(BackendFilter::Named)
                .ok_or_else(|| expected(&format!("a backend ({names} or *)"), word))
        }
    }
}

fn parse_device(backend: BackendFilter, device: &str) -> Result<Filter, Mistake<'_>> {
    let mut filter = Filter { backend, kind: None, path: Vec::new() };
    for word in words(device, '.') {
        let step = match (&filter.path[..], word.to_ascii_lowercase().as_str()) {
            _ if filter.kind.is_some() => {
                return Err((word, "only an index or * can have sub-devices".into()));
            }
            ([_, _, _], _) => return Err((word, "there are only two levels of sub-devices".into())),
            (_, "*") => Step::Every,
            ([], name @ ("cpu" | "gpu" | "fpga")) => {
                filter.kind = Some(match name {
                    "cpu" => UR_DEVICE_TYPE_CPU,
                    "gpu" => UR_DEVICE_TYPE_GPU,
                    _ => UR_DEVICE_TYPE_FPGA,
                });
                Step::Every
            }
            ([], _) => {
                parse_index(word).ok_or_else(|| expected("a device (an index, cpu, gpu, fpga or *)", word))?
            }
            ([.., Step::Every], _) => return Err(expected("* after a *", word)),
            _ => parse_index(word).ok_or_else(|| expected("a sub-device (an index or *)", word))?,
        };
        filter.path.push(step);
    }
    Ok(filter)
}

/// libsycl holds an index in an `int`.
fn parse_index(word: &str) -> Option<Step> {
    let index: i32 = word.parse().ok().filter(|_| word.bytes().all(|byte| byte.is_ascii_digit()))?;
    Some(Step::Index(index as usize))
}

/// A malformed selector. It prints as the problem, then the text with a mark under the place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SelectorError {
    problem: String,
    /// Counted in characters, from 1.
    column: usize,
    excerpt: String,
    mark: usize,
}

impl SelectorError {
    /// `place` is a slice of `text`.
    fn new(text: &str, place: &str, problem: String) -> Self {
        const CONTEXT: usize = 60;
        let before = text[..place.as_ptr().addr() - text.as_ptr().addr()].chars().count();
        let skipped = before.saturating_sub(CONTEXT);
        let excerpt = text.chars().skip(skipped).take(2 * CONTEXT);
        let excerpt = excerpt.map(|c| if c.is_control() { ' ' } else { c }).collect();
        Self { problem, column: before + 1, excerpt, mark: before - skipped + 1 }
    }
}

impl fmt::Display for SelectorError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { problem, column, excerpt, mark } = self;
        write!(f, "{VARIABLE}, column {column}: {problem}\n  {excerpt}\n  {:>mark$}", "^")
    }
}

impl std::error::Error for SelectorError {}

#[cfg(test)]
mod tests {
    use proptest::{prop_assert, prop_assert_eq, proptest};

    use super::Step::{Every, Index};
    use super::*;

    fn gpu(backend: BackendName, index: usize) -> Root {
        Root { backend: Some(backend), index, kind: UR_DEVICE_TYPE_GPU.into() }
    }

    #[test]
    fn terms_accept_and_discards_win() {
        let selector = Selector::parse("cuda:0.*,gpu;hip:1.2.*;!*:2;").unwrap();
        assert_eq!(selector.paths(gpu(BackendName::Cuda, 0)), [&[Every][..], &[]]);
        assert_eq!(selector.paths(gpu(BackendName::Hip, 1)), [[Index(2), Every]]);
        for root in [gpu(BackendName::Cuda, 2), gpu(BackendName::Hip, 0), gpu(BackendName::OpenCl, 0)] {
            assert!(selector.paths(root).is_empty(), "{root:?}");
        }
        assert!(selector.names(BackendName::Hip) && !selector.names(BackendName::OpenCl));
    }

    #[test]
    fn an_error_points_at_the_place() {
        let cases = [
            (":0", 1),
            ("cuda", 5),
            ("cuda:", 6),
            ("cuda:0;metal:0", 8),
            ("cuda:gpu:0", 9),
            ("*:0,,2", 5),
            ("*:acc", 3),
            ("*:gpu.0", 7),
            ("*:*.0", 5),
            ("*:0.1.2.3", 9),
            ("*:-1", 3),
            ("*:4294967296", 3),
            ("!hip:*;cuda:*", 8),
        ];
        for (text, column) in cases {
            let message = Selector::parse(text).unwrap_err().to_string();
            assert!(message.ends_with(&format!("\n  {text}\n  {:>column$}", "^")), "{message}");
        }
    }

    #[test]
    fn a_selector_past_the_limit_is_refused_briefly() {
        let message = Selector::parse(&"*:0;".repeat(MAX_LENGTH)).unwrap_err().to_string();
        assert!(message.contains("limit of 16384") && message.len() < 300, "{message}");
    }

    const VALID: &str = r"((\*|cuda|hip|host):(gpu|cpu|[0-2](\.[01])?(\.\*)?|\*(\.\*){0,2})(,[0-2])?;){0,3}(!(\*|cuda):(\*|cpu|[0-2]))?";

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn fuzz_any_text(text in r"(cuda|gpu|[*!:;,.0-9 \n]|.){0,40}") {
            if let Err(error) = Selector::parse(&text) {
                prop_assert!(error.column <= text.chars().count() + 1);
                prop_assert_eq!(error.to_string().matches('\n').count(), 2);
            }
        }

        #[test]
        fn fuzz_valid_selectors(text in VALID, index in 0..3_usize) {
            let selector = Selector::parse(&text).unwrap();
            let typed = text.to_uppercase().replace(';', " ;\t").replace(':', " : ").replace(',', ", ") + "\r\n";
            prop_assert_eq!(&Selector::parse(&typed).unwrap(), &selector);
            for backend in BackendName::ALL {
                prop_assert!(selector.may_select(Some(backend)) || selector.paths(gpu(backend, index)).is_empty());
            }
        }
    }
}

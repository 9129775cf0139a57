//! The syntax of `UR_LOG_<NAME>`: `level:info;flush:warning;output:file,out.log;fileline:1`.

use std::path::PathBuf;

use super::level::Level;
use crate::env;
use crate::text::quoted;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct LogSettings {
    pub level: Option<Level>,
    pub output: Output,
    pub with_source_line: bool,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub enum Output {
    #[default]
    Stderr,
    Stdout,
    File(PathBuf),
}

impl LogSettings {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut settings = Self::default();
        for option in env::split(text.as_bytes(), b';').map(String::from_utf8_lossy) {
            let (name, value) = option.split_once(':').unwrap_or((&option, ""));
            let value = value.trim();
            match name.trim().to_ascii_lowercase().as_str() {
                "level" => settings.level = Some(parse_level(value)?),
                // Every message is flushed, which meets any flush level.
                "flush" => drop(parse_level(value)?),
                "output" => settings.output = parse_output(value)?,
                "fileline" => settings.with_source_line = parse_switch(value)?,
                _ => {
                    return Err(format!(
                        "{} is not level:, flush:, output: or fileline:, as in level:info",
                        quoted(&option)
                    ));
                }
            }
        }
        Ok(settings)
    }
}

fn parse_level(word: &str) -> Result<Level, String> {
    let level = Level::ALL.into_iter().find(|level| level.label().eq_ignore_ascii_case(word));
    level.ok_or_else(|| format!("the level {} is not debug, info, warning, error or quiet", quoted(word)))
}

fn parse_output(value: &str) -> Result<Output, String> {
    let (kind, path) = value.split_once(',').unwrap_or((value, ""));
    let path = String::from_utf8_lossy(env::unquoted(path.trim().as_bytes()));
    match (kind.trim().to_ascii_lowercase().as_str(), path.is_empty()) {
        ("stderr", true) => Ok(Output::Stderr),
        ("stdout", true) => Ok(Output::Stdout),
        ("file", false) => Ok(Output::File(path.as_ref().into())),
        _ => Err(format!("the output {} is not stdout, stderr or file,PATH", quoted(value))),
    }
}

fn parse_switch(word: &str) -> Result<bool, String> {
    match word.to_ascii_lowercase().as_str() {
        "1" | "y" | "yes" | "t" | "true" | "on" => Ok(true),
        "0" | "n" | "no" | "f" | "false" | "off" => Ok(false),
        _ => Err(format!("fileline takes 1 or 0, not {}", quoted(word))),
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prop_assert, prop_assert_eq, proptest};

    use super::*;

    #[test]
    fn options_are_taken_as_people_type_them() {
        let expected =
            LogSettings { level: Some(Level::Info), output: Output::Stdout, with_source_line: true };
        assert_eq!(
            LogSettings::parse(" Level : INFO; flush:debug;;output:StdOut; fileline:on;\r\n"),
            Ok(expected)
        );
    }

    #[test]
    fn a_bad_option_is_named() {
        for (text, named) in
            [("level:loud", "loud"), ("debug", "debug"), ("output:file", "file"), ("flush:x", "x")]
        {
            assert!(LogSettings::parse(text).unwrap_err().contains(&format!("{named:?}")), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn fuzz_any_text(text in r#"(level|flush|output|file|fileline|info|[:;,'" \n]|.){0,30}"#) {
            if let Err(problem) = LogSettings::parse(&text) {
                prop_assert!(!problem.contains(char::is_control), "{problem:?}");
            }
        }

        #[test]
        fn fuzz_quoted_paths(path in r#"[a-cé ,:;'/]{1,20}"#) {
            let settings = LogSettings::parse(&format!("output:file,\"{path}\";level:error")).unwrap();
            prop_assert_eq!((settings.output, settings.level), (Output::File(path.into()), Some(Level::Error)));
        }
    }
}

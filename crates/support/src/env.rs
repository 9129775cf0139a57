//! Environment variables, read the way people write them.

use std::ffi::OsString;

/// The variable's text without the spaces around it. Empty means unset.
pub fn text(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?;
    Some(value.to_string_lossy().trim().to_owned()).filter(|value| !value.is_empty())
}

/// Whether the variable is set to anything but `0`, `false`, `no` or `off`.
pub fn flag(name: &str) -> bool {
    text(name).is_some_and(|value| !["0", "false", "no", "off"].contains(&value.to_lowercase().as_str()))
}

/// A number of bytes with an optional unit such as K, MB or GiB, each 1024 times the last.
pub fn parse_size(text: &str) -> Option<u64> {
    let zero = if matches!(text.as_bytes(), [b'.', b'0'..=b'9', ..]) { "0" } else { "" };
    parse_size::Config::new().with_binary().parse_size([zero, text].concat()).ok()
}

/// A variable that names code to load or a file to write. A set-uid process ignores it.
pub fn trusted(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty() && !is_privileged())
}

/// Whether the process has more rights than whoever set its environment.
pub fn is_privileged() -> bool {
    // SAFETY: `getauxval` only reads the process's auxiliary vector.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

/// The items of a list. Spaces around an item are dropped, and so are empty items. A separator
/// between quotes belongs to the item, quotes included; [`unquoted`] takes them off.
pub fn split(list: &[u8], separator: u8) -> impl Iterator<Item = &[u8]> {
    let (mut quote, mut previous) = (None, separator);
    let items = list.split(move |&byte| {
        match quote {
            Some(open) if byte == open => quote = None,
            // An apostrophe inside a word, as in a folder's name, opens nothing.
            None if b"\"'".contains(&byte) && (previous == separator || b", ".contains(&previous)) => {
                quote = Some(byte)
            }
            _ => {}
        }
        previous = byte;
        byte == separator && quote.is_none()
    });
    items.map(<[u8]>::trim_ascii).filter(|item| !item.is_empty())
}

/// `item` without the pair of quotes around it, if it has one.
pub fn unquoted(item: &[u8]) -> &[u8] {
    match item {
        [b'"', inner @ .., b'"'] | [b'\'', inner @ .., b'\''] => inner,
        _ => item,
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prop_assert, proptest};

    use super::parse_size;

    #[test]
    fn sizes_are_read_as_people_write_them() {
        for (text, bytes) in [
            ("0", 0),
            ("4096", 4096),
            ("512M", 512 << 20),
            ("2 GiB", 2 << 30),
            ("1kb", 1024),
            ("1.5G", 3 << 29),
            (".5g", 1 << 29),
        ] {
            assert_eq!(parse_size(text), Some(bytes), "{text}");
        }
        for text in ["-1", "1.5.1G", "1,5G", "G", ".", "12 monkeys", "99999999999T"] {
            assert_eq!(parse_size(text), None, "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn only_text_with_a_digit_is_a_size(text in "[0-9]{0,24}\\PC{0,4}") {
            prop_assert!(parse_size(&text).is_none() || text.contains(|c: char| c.is_ascii_digit()));
        }
    }
}

//! Users' text, made safe to print in a message.

use std::fmt::Display;

/// `message` with control characters escaped and later lines indented, so that nothing in it can
/// steer a terminal or pass for another message.
pub fn as_text(message: impl Display) -> String {
    let mut text = String::new();
    for character in message.to_string().trim_end().chars() {
        match character {
            '\n' => text.push_str("\n  "),
            control if control.is_control() && control != '\t' => text.extend(control.escape_default()),
            plain => text.push(plain),
        }
    }
    text
}

/// A user's word in quotes, for a message. A very long one is cut.
pub fn quoted(word: &str) -> String {
    match word.char_indices().nth(80) {
        Some((end, _)) => format!("{:?}...", &word[..end]),
        None => format!("{word:?}"),
    }
}

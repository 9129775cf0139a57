//! The environment variables that shape a mock and make it misbehave.

use std::fmt::Display;
use std::str::FromStr;

/// A knob `X` of the driver `CUDA` is read from `MOCK_CUDA_X`, or else from `MOCK_X`.
#[derive(Clone, Copy)]
pub struct Knobs {
    pub(crate) driver: &'static str,
}

impl Knobs {
    /// Any knob, such as one for the shape of a device.
    ///
    /// # Panics
    /// On a value that does not parse: a mistyped knob must not let a test pass untested.
    pub fn get<T: FromStr<Err: Display>>(self, knob: &str) -> Option<T> {
        let names = [format!("MOCK_{}_{knob}", self.driver), format!("MOCK_{knob}")];
        names.iter().find_map(|name| {
            let value = std::env::var(name).ok().filter(|value| !value.trim().is_empty())?;
            Some(value.trim().parse().unwrap_or_else(|error| panic!("{name}={value}: {error}")))
        })
    }

    /// A knob that is on unless it is unset or 0.
    pub fn flag(self, knob: &str) -> bool {
        self.get::<u32>(knob).is_some_and(|value| value != 0)
    }

    /// A knob that holds names joined by commas.
    pub fn list(self, knob: &str) -> Vec<String> {
        let text = self.get::<String>(knob).unwrap_or_default();
        text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned).collect()
    }

    /// `DEVICES`: how many devices there are.
    pub fn devices(self) -> Option<usize> {
        self.get("DEVICES")
    }

    /// `VERSION`: the driver's version, as the number that its own query gives.
    pub fn version(self) -> Option<u32> {
        self.get("VERSION")
    }

    /// `FAIL_INIT`: the driver refuses to start.
    pub fn fail_init(self) -> bool {
        self.flag("FAIL_INIT")
    }
}

//! Which layers are on, by name or from the environment.

use std::ffi::CStr;
use std::fmt;

use ferrule_support::{env, log};

/// A set of layers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Layers {
    pub(crate) parameters: bool,
    pub(crate) bounds: bool,
    pub(crate) lifetimes: bool,
    pub(crate) leaks: bool,
    pub(crate) text: bool,
    pub(crate) trace: bool,
    pub(crate) summary: bool,
}

impl Layers {
    pub(crate) const NONE: Self = Self {
        parameters: false,
        bounds: false,
        lifetimes: false,
        leaks: false,
        text: false,
        trace: false,
        summary: false,
    };

    /// The answer to `UR_LOADER_CONFIG_INFO_AVAILABLE_LAYERS`.
    pub const AVAILABLE: &CStr = c"UR_LAYER_FULL_VALIDATION;UR_LAYER_PARAMETER_VALIDATION;\
        UR_LAYER_BOUNDS_CHECKING;UR_LAYER_LIFETIME_VALIDATION;UR_LAYER_LEAK_CHECKING;UR_LAYER_TRACING";

    /// Adds the layer `name`, in any case and with any spaces around it.
    pub fn enable(&mut self, name: &str) -> Result<(), MissingLayer> {
        match name.trim().to_ascii_uppercase().as_str() {
            "UR_LAYER_FULL_VALIDATION" => self.validate_fully(),
            "UR_LAYER_PARAMETER_VALIDATION" => self.parameters = true,
            "UR_LAYER_BOUNDS_CHECKING" => self.bounds = true,
            "UR_LAYER_LIFETIME_VALIDATION" => self.lifetimes = true,
            "UR_LAYER_LEAK_CHECKING" => self.leaks = true,
            "UR_LAYER_TRACING" => self.text = true,
            _ => return Err(MissingLayer(name.trim().to_owned())),
        }
        Ok(())
    }

    /// Adds each layer of a list joined by commas or semicolons, and returns those that we lack.
    pub fn enable_list(&mut self, list: &str) -> Vec<MissingLayer> {
        let names = list.split([',', ';']).filter(|name| !name.trim().is_empty());
        names.filter_map(|name| self.enable(name).err()).collect()
    }

    /// Adds what the environment asks for, and returns the layers that we lack.
    pub fn enable_from_env(&mut self) -> Vec<MissingLayer> {
        if env::flag("FERRULE_VALIDATE") {
            self.validate_fully();
        }
        self.trace |= env::trusted("FERRULE_TRACE").is_some();
        self.summary |= env::flag("FERRULE_SUMMARY");
        self.enable_list(&env::text("UR_ENABLE_LAYERS").unwrap_or_default())
    }

    /// What the environment asks of an adapter under Intel's loader. That loader prints calls as
    /// text itself, and answers for the layers that we lack.
    pub fn under_intels_loader() -> Self {
        let mut layers = Self::NONE;
        layers.enable_from_env();
        Self { text: false, ..layers }
    }

    fn validate_fully(&mut self) {
        *self = Self { parameters: true, bounds: true, lifetimes: true, leaks: true, ..*self };
    }

    pub(crate) fn times_the_device(self) -> bool {
        self.trace || self.summary
    }

    pub(crate) fn validates(self) -> bool {
        self.parameters || self.bounds || self.lifetimes || self.leaks
    }
}

/// A layer that was asked for and that Ferrule does not have.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MissingLayer(pub String);

impl fmt::Display for MissingLayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let available = Layers::AVAILABLE.to_string_lossy().replace(';', ", ");
        write!(f, "there is no layer {}; the layers are {available}", log::quoted(&self.0))
    }
}

impl std::error::Error for MissingLayer {}

#[cfg(test)]
mod tests {
    use proptest::{prop_assert, prop_assert_eq, proptest};

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_list_gives_its_known_layers_and_names_the_rest(other in "[^,;]*", gap in "[ \t\r\n]{0,3}") {
            let mut layers = Layers::NONE;
            let missing = layers.enable_list(&format!("{gap}ur_layer_Tracing{gap},{other};;UR_LAYER_ASAN{gap}"));
            prop_assert_eq!(layers, Layers { text: true, ..Layers::NONE });
            let expected = [other.trim(), "UR_LAYER_ASAN"].into_iter().filter(|name| !name.is_empty());
            prop_assert!(missing.iter().map(|layer| layer.0.as_str()).eq(expected));
        }
    }

    #[test]
    fn every_listed_layer_exists() {
        assert_eq!(Layers::default().enable_list(Layers::AVAILABLE.to_str().unwrap()), []);
    }
}

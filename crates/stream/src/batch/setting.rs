//! The variable `FERRULE_BATCH`.

use std::sync::OnceLock;

use ferrule_kit::log;
use ferrule_kit::support::checker::is_checked;
use ferrule_kit::support::env;
use ferrule_kit::support::log::{Level, quoted, tell_user};

use super::other_users;
use crate::vendor::Driver;

const VARIABLE: &str = "FERRULE_BATCH";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Setting {
    Off,
    On,
    /// Every launch that can be held is, whatever the clock says. Tests use this to form batches at will.
    Always,
}

#[inline]
pub fn setting(driver: &dyn Driver) -> Setting {
    static SETTING: OnceLock<Setting> = OnceLock::new();
    *SETTING.get_or_init(|| {
        let setting = if is_ruled_out(driver) { Setting::Off } else { chosen(driver) };
        if setting != Setting::Off {
            other_users::watch_for(&driver.facts().batching);
        }
        setting
    })
}

/// Decides the setting. It must come as soon as the driver has started, so that lookups get gates from then on.
pub fn prepare(driver: &dyn Driver) {
    setting(driver);
}

fn is_ruled_out(driver: &dyn Driver) -> bool {
    let facts = &driver.facts().batching;
    driver.api().graph_add_kernel.is_none() || is_checked() || env::flag(facts.blocking_variable)
}

fn chosen(driver: &dyn Driver) -> Setting {
    let default = if driver.facts().batching.is_measured { Setting::On } else { Setting::Off };
    let Some(text) = env::text(VARIABLE) else {
        if default == Setting::Off {
            log(
                Level::Info,
                format_args!("launches are not batched on this driver, unless {VARIABLE} is on"),
            );
        }
        return default;
    };
    match text.to_lowercase().as_str() {
        "0" | "off" | "no" | "false" => Setting::Off,
        "1" | "on" | "yes" | "true" => Setting::On,
        "always" => Setting::Always,
        _ => {
            tell_user(format_args!("{VARIABLE} is ignored: {} is not on, off or always", quoted(&text)));
            default
        }
    }
}

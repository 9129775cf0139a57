//! Turns a device's timestamp counters, which wrap around, into one clock that does not.

use ferrule_kit::support::sync::Mutex;
use ferrule_kit::{Result, host_clock};
use level_zero_sys::*;

use crate::driver::call;

const NANOSECONDS: u128 = 1_000_000_000;

pub struct Clock {
    device: ze_device_handle_t,
    ticks_per_second: u64,
    global_bits: u32,
    kernel_bits: u32,
    /// The host's clock and the device's full count at the last reading.
    last: Mutex<Option<(u64, u64)>>,
}

/// Extends a reading of a counter of `bits` bits to the first full count that is not before `earliest`.
fn unwrap(reading: u64, bits: u32, earliest: u64) -> u64 {
    earliest.wrapping_add(reading.wrapping_sub(earliest) & mask(bits))
}

fn mask(bits: u32) -> u64 {
    u64::MAX >> (64 - bits.clamp(1, 64))
}

impl Clock {
    /// # Safety
    /// `device` must be one of the driver's devices if [`Self::now`] is ever called.
    pub unsafe fn new(device: ze_device_handle_t, properties: &ze_device_properties_t) -> Self {
        Self {
            device,
            ticks_per_second: properties.timerResolution.max(1),
            global_bits: properties.timestampValidBits,
            kernel_bits: properties.kernelTimestampValidBits.min(properties.timestampValidBits),
            last: Mutex::new(None),
        }
    }

    /// The current time in ticks. The host's clock tells how often the counter has wrapped since the last reading.
    pub fn now(&self) -> Result<u64> {
        let mut last = self.last.lock();
        let (mut raw_host, mut reading) = (0, 0);
        // SAFETY: both results are writable.
        unsafe { call!(zeDeviceGetGlobalTimestamps(self.device, &mut raw_host, &mut reading)) }?;
        let host = host_clock();
        let earliest = last.map_or(0, |(then, ticks)| {
            let elapsed = u128::from(host - then) * u128::from(self.ticks_per_second) / NANOSECONDS;
            ticks + (elapsed as u64).saturating_sub(mask(self.global_bits) / 2)
        });
        let ticks = unwrap(reading, self.global_bits, earliest);
        *last = Some((host, ticks));
        Ok(ticks)
    }

    /// When a command that was submitted at this tick started and ended.
    pub fn span(&self, submitted: u64, reading: ze_kernel_timestamp_data_t) -> (u64, u64) {
        // The counters are read in different ways, so a command may seem to start just before it was submitted.
        let slack = (self.ticks_per_second / 100).min(mask(self.kernel_bits) / 16);
        let started = unwrap(reading.kernelStart, self.kernel_bits, submitted.saturating_sub(slack));
        (started, unwrap(reading.kernelEnd, self.kernel_bits, started))
    }

    pub fn nanoseconds(&self, ticks: u64) -> u64 {
        (u128::from(ticks) * NANOSECONDS / u128::from(self.ticks_per_second)) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn clock(kernel_bits: u32) -> Clock {
        let properties = ze_device_properties_t {
            timerResolution: 19_200_000,
            timestampValidBits: 64,
            kernelTimestampValidBits: kernel_bits,
            ..Default::default()
        };
        // SAFETY: these tests never read the device's time.
        unsafe { Clock::new(Default::default(), &properties) }
    }

    fn span(bits: u32, submitted: u64, started: u64, ended: u64) -> (u64, u64) {
        let reading =
            ze_kernel_timestamp_data_t { kernelStart: started & mask(bits), kernelEnd: ended & mask(bits) };
        clock(bits).span(submitted, reading)
    }

    #[test]
    fn spans_survive_a_wrap_at_any_point() {
        let wrap = 7 << 32;
        for bits in [32, 36, 64] {
            for submitted in [wrap - 300, wrap - 150, wrap - 50, wrap, wrap + 50] {
                assert_eq!(
                    span(bits, submitted, submitted + 100, submitted + 200),
                    (submitted + 100, submitted + 200)
                );
            }
            assert_eq!(span(bits, wrap + 1, wrap - 1, wrap + 5), (wrap - 1, wrap + 5));
        }
    }

    #[test]
    fn a_year_loses_no_resolution() {
        let (year, clock) = (365 * 86_400, clock(32));
        assert_eq!(clock.nanoseconds(year * 19_200_000 + 12), year * 1_000_000_000 + 625);
    }
}

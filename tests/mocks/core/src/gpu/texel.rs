//! How kernels read two-dimensional images.

pub(super) const READ_AS_INTEGER: u32 = 1;
pub(super) const FILTER_LINEAR: u32 = 1;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Format {
    pub kind: u32,
    pub channels: u32,
}

/// The start of `CUDA_TEXTURE_DESC` and `HIP_TEXTURE_DESC`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Sampling {
    pub(super) address_modes: [u32; 3],
    pub(super) filter: u32,
    pub(super) flags: u32,
}

const NORMALIZED_COORDINATES: u32 = 2;
const WRAP: u32 = 0;
const CLAMP: u32 = 1;
const MIRROR: u32 = 2;
const BORDER: u32 = 3;

#[derive(Clone, Copy)]
pub struct View {
    pub address: usize,
    pub format: Format,
    pub element: usize,
    pub size: [usize; 2],
    pub pitch: usize,
    pub sampling: Sampling,
    pub is_surface: bool,
}

/// The texel that an index stands for, or `None` for the border.
fn address(index: i64, length: usize, mode: u32) -> Option<usize> {
    let length = length as i64;
    let inside = match mode {
        WRAP => index.rem_euclid(length),
        MIRROR => index.rem_euclid(2 * length).min((-index - 1).rem_euclid(2 * length)),
        CLAMP => index.clamp(0, length - 1),
        _ => index,
    };
    (0..length).contains(&inside).then_some(inside as usize)
}

fn half_to_float(bits: u16) -> f32 {
    let shifted = f32::from_bits(u32::from(bits & 0x7fff) << 13);
    let magnitude = if bits & 0x7c00 == 0x7c00 {
        f32::from_bits(shifted.to_bits() | 0x7f80_0000)
    } else {
        shifted * 2f32.powi(112)
    };
    if bits & 0x8000 == 0 { magnitude } else { -magnitude }
}

impl View {
    /// # Safety
    /// The image's memory must be accessible, and the bytes must lie in row `y`.
    unsafe fn read<T>(&self, x_bytes: usize, y: usize) -> T {
        // SAFETY: the caller vouches for the place.
        unsafe { ((self.address + y * self.pitch + x_bytes) as *const T).read_unaligned() }
    }

    /// A surface load of 16 bytes. It converts nothing, and counts x in units of 16 bytes whatever the format.
    pub fn load(&self, [x, y]: [i64; 2], mode: u32) -> [u32; 4] {
        let columns = self.size[0] * self.element / 16;
        match (columns > 0).then(|| address(x, columns, mode)).flatten().zip(address(y, self.size[1], mode)) {
            // SAFETY: a kernel is running, and both indices are inside the image.
            Some((x, y)) => unsafe { self.read(x * 16, y) },
            None => [0; 4],
        }
    }

    pub fn load_clamped(&self, at: [i32; 2]) -> [u32; 4] {
        self.load(at.map(i64::from), CLAMP)
    }

    /// A channel as a texture unit converts it. An integer that is not normalised keeps its bits.
    fn channel(&self, x: usize, y: usize, channel: usize) -> f32 {
        let at = x * self.element + channel * self.element / self.format.channels as usize;
        let keep = self.format.kind < 0xc0 && self.sampling.flags & READ_AS_INTEGER != 0;
        let scale = |value: i32, most: f32| {
            if keep { f32::from_bits(value as u32) } else { (value as f32 / most).max(-1.0) }
        };
        // SAFETY: a kernel is running, and the channel is one of a texel inside the image.
        unsafe {
            match self.format.kind {
                0x01 | 0xc0..=0xc2 => scale(self.read::<u8>(at, y).into(), 255.0),
                0x02 | 0xc3..=0xc5 => scale(self.read::<u16>(at, y).into(), 65535.0),
                0x08 | 0xc6..=0xc8 => scale(self.read::<i8>(at, y).into(), 127.0),
                0x09 | 0xc9..=0xcb => scale(self.read::<i16>(at, y).into(), 32767.0),
                0x10 => half_to_float(self.read(at, y)),
                _ => self.read(at, y),
            }
        }
    }

    pub fn sample_texture(&self, at: [f32; 2]) -> [f32; 4] {
        let Sampling { address_modes, filter, flags } = self.sampling;
        let normalized = flags & NORMALIZED_COORDINATES != 0;
        // Wrapping and mirroring need normalised coordinates, and clamp without them.
        let modes = address_modes.map(|mode| if normalized || mode == BORDER { mode } else { CLAMP });
        self.filter(at, normalized, filter == FILTER_LINEAR, |[x, y]| {
            let inside = address(x, self.size[0], modes[0]).zip(address(y, self.size[1], modes[1]));
            std::array::from_fn(|channel| match inside {
                Some((x, y)) if channel < self.format.channels as usize => self.channel(x, y, channel),
                _ => 0.0,
            })
        })
    }

    /// The compiler samples a surface in software. Bit 0 of `sampler` normalises, bit 1 filters,
    /// and the rest is the runtime's addressing mode.
    pub fn sample_surface(&self, sampler: u32, at: [f32; 2]) -> [f32; 4] {
        let mode =
            [BORDER, CLAMP, BORDER, WRAP, MIRROR].get(sampler as usize >> 2).copied().unwrap_or(BORDER);
        // The repeating modes scale once more by themselves.
        let scale = |axis: usize| if sampler & 1 != 0 { self.size[axis] as f32 } else { 1.0 };
        let (at, repeats) = ([at[0] * scale(0), at[1] * scale(1)], mode == WRAP || mode == MIRROR);
        self.filter(at, repeats, sampler & 2 != 0, |at| self.load(at, mode).map(f32::from_bits))
    }

    fn filter(
        &self,
        at: [f32; 2],
        normalized: bool,
        linear: bool,
        texel: impl Fn([i64; 2]) -> [f32; 4],
    ) -> [f32; 4] {
        let [x, y] = [0, 1].map(|axis| if normalized { at[axis] * self.size[axis] as f32 } else { at[axis] });
        if !linear {
            return texel([x.floor() as i64, y.floor() as i64]);
        }
        let [x, y] = [x - 0.5, y - 0.5];
        let mix = |a: [f32; 4], b: [f32; 4], at: f32| {
            std::array::from_fn(|i| a[i] + (b[i] - a[i]) * (at - at.floor()))
        };
        let (left, top) = (x.floor() as i64, y.floor() as i64);
        let row = |y| mix(texel([left, y]), texel([left + 1, y]), x);
        mix(row(top), row(top + 1), y)
    }
}

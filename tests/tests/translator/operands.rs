//! The operands of each item: every pair of a type's edge values, and then random ones.

use fastrand::Rng;

/// `ALL_ITEMS` of `shape.h`.
pub const ITEMS: usize = 2000;

/// The size of an OpenCL C type, and whether it is a floating-point one.
pub fn layout(ty: &str) -> (u32, bool) {
    match ty.trim_start_matches('u') {
        "char" => (1, false),
        "short" => (2, false),
        "int" => (4, false),
        "long" => (8, false),
        "half" => (2, true),
        "float" => (4, true),
        "double" => (8, true),
        _ => panic!("{ty} is no scalar type"),
    }
}

fn fraction_bits(size: u32) -> u32 {
    [10, 23, 52][size.ilog2() as usize - 1]
}

pub fn infinity(size: u32) -> u64 {
    (1 << (8 * size - 1)) - (1 << fraction_bits(size))
}

pub fn input(ty: &str) -> Vec<[u64; 3]> {
    let ((size, is_float), mut rng) = (layout(ty), Rng::with_seed(0));
    let mask = u64::MAX >> (64 - 8 * size);
    let edges = if is_float { float_edges(size) } else { integer_edges(mask) };
    let pairs = edges.iter().flat_map(|&a| edges.iter().map(move |&b| (a, b)));
    let mut input: Vec<_> = pairs.map(|(a, b)| [a, b, edges[rng.usize(..edges.len())]]).collect();
    let mut random = || match (is_float, rng.u8(..3)) {
        (_, 0) => rng.u64(..=mask),
        (true, _) => float(size, (rng.f64() - 0.5) * 2f64.powi(rng.i32(-2..8))),
        (false, _) => (rng.i64(..) >> rng.u32(..64)).cast_unsigned() & mask,
    };
    input.resize_with(ITEMS, || [random(), random(), random()]);
    input
}

fn integer_edges(mask: u64) -> Vec<u64> {
    let limits = [7, 8, 15, 16, 31, 32, 63].into_iter().flat_map(|bits| [(1 << bits) - 1, 1 << bits]);
    // These two lie half way between floating-point numbers.
    let positive = limits.chain([1, 2, 3, (1 << 24) + 1, (1 << 53) + 1]);
    positive
        .flat_map(|value: u64| [value, value.wrapping_neg()])
        .chain([0])
        .map(|value| value & mask)
        .collect()
}

fn float_edges(size: u32) -> Vec<u64> {
    let (infinity, least_normal, one) = (infinity(size), 1 << fraction_bits(size), float(size, 1.0));
    let special = [0, 1, least_normal - 1, least_normal, one - 1, one, one + 1, infinity - 1, infinity];
    let plain = [0.5, 1.5, 2.0, 2.5, 3.0, 127.5, 65520.0, 2f64.powi(31), 2f64.powi(63)];
    let positive = special.into_iter().chain(plain.map(|value| float(size, value)));
    positive
        .flat_map(|bits| [bits, bits | 1 << (8 * size - 1)])
        .chain([infinity | (least_normal / 2)])
        .collect()
}

/// The bits of a number that is near `value`, or else of the type's largest or smallest.
fn float(size: u32, value: f64) -> u64 {
    let (fraction, infinity) = (fraction_bits(size), infinity(size));
    let rebias = (1023 - (infinity >> fraction) / 2) << fraction;
    let magnitude = (value.abs().to_bits() >> (52 - fraction)).saturating_sub(rebias).min(infinity - 1);
    u64::from(value < 0.0) << (8 * size - 1) | magnitude
}

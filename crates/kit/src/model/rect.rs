//! Boxes of bytes in pitched memory. No arithmetic here wraps.

use ferrule_abi::*;

use crate::backend::Pitched;
use crate::{Error, Result, ensure, error};

pub fn too_large() -> Error {
    error!(UR_RESULT_ERROR_INVALID_SIZE, "the region is larger than the address space")
}

/// Width, height and depth, none of them zero.
pub fn extent_of(region: ur_rect_region_t) -> Result<[usize; 3]> {
    let extent = [region.width, region.height, region.depth].map(|length| length as usize);
    ensure!(!extent.contains(&0), UR_RESULT_ERROR_INVALID_SIZE, "the region {extent:?} is empty");
    Ok(extent)
}

pub fn origin_of(origin: ur_rect_offset_t) -> [usize; 3] {
    [origin.x, origin.y, origin.z].map(|offset| offset as usize)
}

/// One side of a rectangular copy, as the caller gives it. A pitch of zero means tightly packed.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub origin: [usize; 3],
    pub row_pitch: usize,
    pub slice_pitch: usize,
}

impl Layout {
    pub fn new(origin: ur_rect_offset_t, row_pitch: usize, slice_pitch: usize) -> Self {
        Self { origin: origin_of(origin), row_pitch, slice_pitch }
    }

    pub fn rows(row_pitch: usize) -> Self {
        Self { origin: [0; 3], row_pitch, slice_pitch: 0 }
    }

    /// The offset and real pitches of a box of `extent`, and how many bytes it spans.
    pub fn locate(self, [width, height, depth]: [usize; 3]) -> Result<(Pitched<usize>, usize)> {
        let row_pitch = if self.row_pitch == 0 { width } else { self.row_pitch };
        ensure!(
            row_pitch >= width,
            UR_RESULT_ERROR_INVALID_SIZE,
            "the row pitch {row_pitch} is less than the width {width}"
        );
        let packed = row_pitch.checked_mul(height).ok_or_else(too_large)?;
        let slice_pitch = if self.slice_pitch == 0 { packed } else { self.slice_pitch };
        ensure!(
            slice_pitch >= packed && slice_pitch.is_multiple_of(row_pitch),
            UR_RESULT_ERROR_INVALID_SIZE,
            "the slice pitch {slice_pitch} is not a whole number of at least {height} rows of {row_pitch} bytes"
        );
        let offset = |[x, y, z]: [usize; 3]| {
            z.checked_mul(slice_pitch)?.checked_add(y.checked_mul(row_pitch)?)?.checked_add(x)
        };
        let (start, span) =
            offset(self.origin).zip(offset([width, height - 1, depth - 1])).ok_or_else(too_large)?;
        start.checked_add(span).ok_or_else(too_large)?;
        Ok((Pitched { start, row_pitch, slice_pitch }, span))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::{Just, Strategy, any};
    use proptest::{prop_assert_eq, prop_oneof, proptest};

    use super::Layout;

    fn number() -> impl Strategy<Value = usize> {
        prop_oneof![0usize..9, 0usize..9, 0usize..9, 16usize..200, any::<usize>(), Just(usize::MAX)]
    }

    proptest! {
        #[test]
        fn an_accepted_box_ends_where_wide_arithmetic_says(
            origin in [number(), number(), number()],
            extent in [number(), number(), number()],
            row_pitch in number(),
            slice_pitch in number(),
        ) {
            let extent = extent.map(|length| length.max(1));
            if let Ok((found, span)) = (Layout { origin, row_pitch, slice_pitch }).locate(extent) {
                let last = |axis: usize| origin[axis] as u128 + extent[axis] as u128 - 1;
                let end = last(2) * found.slice_pitch as u128 + last(1) * found.row_pitch as u128 + last(0) + 1;
                prop_assert_eq!((found.start + span) as u128, end);
            }
        }
    }
}

//! The launch ABI, which is the same on every target. `prelude/item.h` is its other half.

/// What a translation may assume of its launches. The default assumes nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Variant {
    pub group: GroupSize,
    pub range: Range,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum GroupSize {
    /// The compiler takes the registers that it likes, which may be too many for the largest groups.
    #[default]
    Any,
    /// The compiler must leave room for this many items.
    AtMost(u32),
    Exactly([u32; 3]),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Range {
    /// There is no offset, the groups fit the hardware's grid, and each global size is below 2³¹.
    Narrow,
    #[default]
    Wide,
}

/// The last parameter of every kernel.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Hidden {
    pub offset: [u64; 3],
    pub groups: [u64; 3],
    /// The address of the program's [`Globals`](crate::Globals).
    pub globals: u64,
    /// What `get_work_dim` returns.
    pub dimensions: u64,
}

impl Hidden {
    pub fn to_bytes(&self) -> [u8; size_of::<Self>()] {
        let mut bytes = [0; _];
        let words = self.offset.iter().chain(&self.groups).chain([&self.globals, &self.dimensions]);
        for (chunk, word) in bytes.as_chunks_mut().0.iter_mut().zip(words) {
            *chunk = word.to_ne_bytes();
        }
        bytes
    }
}

/// How to launch a range on a grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dispatch {
    /// A wide translation can run a narrow launch too.
    pub range: Range,
    pub grid: [u32; 3],
    /// The caller sets `globals`, and `dimensions` if it is not 3.
    pub hidden: Hidden,
}

impl Dispatch {
    /// Groups beyond `max_grid` in some dimension are folded into the others, so that it stays one launch.
    /// Returns `None` if the whole grid is too small.
    #[inline]
    pub fn new(offset: [u64; 3], groups: [u64; 3], group_size: [u32; 3], max_grid: [u32; 3]) -> Option<Self> {
        let hidden = Hidden { offset, groups, globals: 0, dimensions: 3 };
        if (0..3).any(|axis| groups[axis] > max_grid[axis].into()) {
            return Some(Self { range: Range::Wide, grid: fold(groups, max_grid)?, hidden });
        }
        let narrow =
            offset == [0; 3] && (0..3).all(|axis| groups[axis] * u64::from(group_size[axis]) < 1 << 31);
        let range = if narrow { Range::Narrow } else { Range::Wide };
        Some(Self { range, grid: groups.map(|count| count as u32), hidden })
    }
}

/// A grid with a block for each group, and few to spare.
#[cold]
fn fold(groups: [u64; 3], max_grid: [u32; 3]) -> Option<[u32; 3]> {
    let total = groups.into_iter().try_fold(1, u64::checked_mul)?;
    let [width, height, _] = max_grid.map(|limit| u64::from(limit.max(1)));
    let z = total.div_ceil(width * height).max(1);
    let y = total.div_ceil(z).div_ceil(width).max(1);
    let x = total.div_ceil(z).div_ceil(y);
    (z <= max_grid[2].into()).then_some([x as u32, y as u32, z as u32])
}

#[cfg(test)]
mod tests {
    use super::*;

    const CUDA: [u32; 3] = [i32::MAX as u32, 65535, 65535];

    #[test]
    fn only_small_ranges_without_an_offset_are_narrow() {
        let range = |offset, groups| Dispatch::new(offset, groups, [256, 1, 1], CUDA).unwrap().range;
        assert_eq!(range([0; 3], [(1 << 23) - 1, 65535, 2]), Range::Narrow);
        assert_eq!(range([0; 3], [1 << 23, 1, 1]), Range::Wide);
        assert_eq!(range([0, 0, 1], [1, 1, 1]), Range::Wide);
    }

    #[test]
    fn a_folded_grid_holds_every_group() {
        for groups in [[3, 100_003, 2], [1 << 33, 1, 1], [1, 1, 1 << 50], [5, 70_000, 70_001]] {
            let grid = Dispatch::new([0; 3], groups, [1; 3], CUDA).unwrap().grid;
            let (needed, blocks) = (groups.iter().product::<u64>(), grid.map(u64::from).iter().product());
            assert!((0..3).all(|axis| grid[axis] <= CUDA[axis]), "{grid:?}");
            assert!((needed..=needed + needed / 1000).contains(&blocks), "{grid:?} for {groups:?}");
        }
        assert_eq!(Dispatch::new([0; 3], [9, 1, 1], [1; 3], [2; 3]), None);
        assert_eq!(Dispatch::new([0; 3], [u64::MAX; 3], [1; 3], CUDA), None);
    }
}

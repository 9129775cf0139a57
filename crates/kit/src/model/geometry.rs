//! From the range that a caller asks for to the work-groups that run.

use ferrule_abi::*;
use ferrule_support::sync::Mutex;

use crate::backend::{Description, Features, Geometry, KernelLimits};
use crate::error::RangeFault;
use crate::{Error, Result, bail, ensure, error};

/// The group size to aim for where a backend names none.
const DEFAULT_GROUP_SIZE: usize = 256;

/// A launch's range as given, x first and padded to three dimensions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WorkRange {
    pub dimensions: u32,
    pub offset: [usize; 3],
    pub global: [usize; 3],
    pub local: Option<[usize; 3]>,
}

impl WorkRange {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.global[0] == 0 || self.global[1] == 0 || self.global[2] == 0
    }

    /// What [`GroupRules::tile`] starts from.
    #[inline(always)]
    pub fn untiled(&self) -> Geometry {
        let &Self { dimensions, offset, global, local } = self;
        Geometry {
            dimensions,
            offset,
            global,
            local: local.unwrap_or([1; 3]),
            groups: [1; 3],
            driver_may_pick: false,
        }
    }
}

/// The work-groups that one kernel can have on one device.
#[derive(Debug)]
pub struct GroupRules {
    pub max_size: usize,
    device_max_size: usize,
    max_sizes: [usize; 3],
    max_groups: [usize; 3],
    required: Option<[usize; 3]>,
    /// The most items whose registers fit in a work-group.
    most_by_registers: usize,
    defect: Option<String>,
    best_size: usize,
    multiple: usize,
    driver_picks: bool,
    /// The last global size that came without a group size, and the choice for it.
    chosen: Mutex<([usize; 3], [usize; 3])>,
}

impl GroupRules {
    pub fn new(device: &Description, kernel: &KernelLimits) -> Self {
        let declared = kernel.declared;
        let max_size = kernel
            .max_group_size
            .min(device.max_group_size)
            .min(declared.max_linear_group_size.unwrap_or(usize::MAX))
            .max(1);
        let declared_sizes = declared.max_group_sizes.unwrap_or([usize::MAX; 3]);
        let is_free = declared.max_group_sizes.is_none() && declared.max_linear_group_size.is_none();
        Self {
            max_size,
            device_max_size: device.max_group_size,
            max_sizes: std::array::from_fn(|axis| {
                device.max_item_sizes[axis].min(declared_sizes[axis]).clamp(1, max_size)
            }),
            max_groups: if kernel.runs_any_range { [usize::MAX; 3] } else { device.max_groups },
            required: declared.required_group_size,
            most_by_registers: (kernel.registers_per_group.zip(kernel.registers))
                .and_then(|(all, each)| all.checked_div(each as usize))
                .unwrap_or(usize::MAX),
            defect: kernel.defect.clone(),
            best_size: if kernel.best_group_size == 0 { DEFAULT_GROUP_SIZE } else { kernel.best_group_size }
                .min(max_size),
            multiple: kernel.preferred_multiple.max(1),
            driver_picks: is_free && device.features.contains(Features::DRIVER_PICKS_GROUP_SIZE),
            chosen: Mutex::default(),
        }
    }

    /// Completes and checks the geometry of `range`, which is not empty. It works in place, since moving
    /// the result out would cost a launch as much as the checks do.
    #[inline(always)]
    pub fn tile(&self, range: &WorkRange, geometry: &mut Geometry) -> Result {
        if range.local.is_none() || self.required.is_some() {
            self.settle_group_size(range, geometry)?;
        }
        let (mut items, mut group_size) = (1usize, 1);
        for axis in 0..3 {
            let (length, width) = (geometry.global[axis], geometry.local[axis]);
            if width.wrapping_sub(1) >= self.max_sizes[axis] || length % width != 0 {
                return Err(self.misfit(range, geometry));
            }
            geometry.groups[axis] = length / width;
            let has_ids = geometry.offset[axis].checked_add(length).is_some();
            let fits_grid = geometry.groups[axis] <= self.max_groups[axis] || geometry.driver_may_pick;
            match items.checked_mul(length) {
                Some(total) if has_ids && fits_grid => items = total,
                _ => return Err(self.oversized(range, geometry)),
            }
            group_size *= width;
            if axis + 1 == range.dimensions as usize {
                break;
            }
        }
        if group_size > self.max_size { Err(self.misfit(range, geometry)) } else { Ok(()) }
    }

    fn settle_group_size(&self, range: &WorkRange, geometry: &mut Geometry) -> Result {
        match self.required {
            Some(required) => {
                if let Some(defect) = &self.defect {
                    bail!(UR_RESULT_ERROR_INVALID_KERNEL, "the kernel cannot run: {defect}");
                }
                let local = geometry.local;
                ensure!(
                    range.local.is_none() || local == required,
                    UR_RESULT_ERROR_INVALID_WORK_GROUP_SIZE,
                    "the kernel requires work-groups of {required:?}, not {local:?}"
                );
                geometry.local = required;
                let has_every_dimension =
                    required[geometry.dimensions as usize..].iter().all(|&width| width == 1);
                return if has_every_dimension { Ok(()) } else { Err(self.misfit(range, geometry)) };
            }
            None if self.driver_picks => geometry.driver_may_pick = true,
            None => geometry.local = self.choose(geometry.global),
        }
        Ok(())
    }

    #[cold]
    fn misfit(&self, range: &WorkRange, Geometry { global, local, .. }: &Geometry) -> Error {
        let Self { max_size, max_sizes, most_by_registers, .. } = *self;
        let items = local.iter().fold(1, |items: usize, &width| items.saturating_mul(width));
        let fault = if range.local.is_none() {
            Some(RangeFault::NoGroupSize)
        } else if most_by_registers < items && items <= self.device_max_size {
            Some(RangeFault::Registers)
        } else {
            (items > max_size).then_some(RangeFault::GroupSize)
        };
        error!(
            UR_RESULT_ERROR_INVALID_WORK_GROUP_SIZE,
            "work-groups of {local:?} do not fit: they must divide the range {global:?}, be at most {max_sizes:?}, \
             and have at most {max_size} items, which is this kernel's limit on this device"
        )
        .with_range_fault(fault)
    }

    #[cold]
    fn oversized(&self, range: &WorkRange, Geometry { global, offset, local, .. }: &Geometry) -> Error {
        let (code, most) = (UR_RESULT_ERROR_INVALID_VALUE, self.max_groups);
        let fits_grid = (0..3).all(|axis| global[axis] / local[axis].max(1) <= most[axis]);
        if fits_grid {
            error!(code, "the ids of the range {global:?} at offset {offset:?} do not fit in size_t")
        } else if range.local.is_some() {
            error!(
                code,
                "the range {global:?} needs more than the device's {most:?} work-groups of {local:?}"
            )
            .with_range_fault(Some(RangeFault::GroupCount(most)))
        } else {
            error!(
                code,
                "no work-group size divides the range {global:?} into at most {most:?} groups, which is the \
                 device's limit; round the range up to a multiple of 32 in each long dimension"
            )
        }
    }

    /// Whether a group has few enough items. libsycl gives this query's sizes in SYCL's order, so the
    /// limit of each dimension does not apply.
    pub fn has_room_for(&self, local: [usize; 3]) -> bool {
        local
            .into_iter()
            .try_fold(1usize, usize::checked_mul)
            .is_some_and(|size| (1..=self.max_size).contains(&size))
    }

    pub fn suggest(&self, global: [usize; 3]) -> [usize; 3] {
        self.required.unwrap_or_else(|| self.choose(global.map(|length| length.max(1))))
    }

    fn choose(&self, global: [usize; 3]) -> [usize; 3] {
        // Another thread's launch is no reason to wait.
        let Some(mut chosen) = self.chosen.try_lock() else { return self.search(global) };
        if chosen.0 != global {
            *chosen = (global, self.search(global));
        }
        chosen.1
    }

    /// Fills x first, where neighbours touch neighbouring memory, and with whole sub-groups if it can.
    fn search(&self, global: [usize; 3]) -> [usize; 3] {
        // A dimension with a low limit on groups may need wide ones.
        let mut local: [usize; 3] = std::array::from_fn(|axis| {
            let least = global[axis].div_ceil(self.max_groups[axis]);
            (least..=self.max_sizes[axis]).find(|&width| global[axis].is_multiple_of(width)).unwrap_or(1)
        });
        for axis in 0..3 {
            let others = local.iter().product::<usize>() / local[axis];
            let widest = (self.best_size / others).min(self.max_sizes[axis]).min(global[axis]);
            let mut divisors =
                (local[axis]..=widest).rev().filter(|&width| global[axis].is_multiple_of(width));
            let whole = divisors.clone().find(|width| (width * others).is_multiple_of(self.multiple));
            local[axis] = whole.or_else(|| divisors.next()).unwrap_or(local[axis]);
        }
        local
    }
}

#[cfg(test)]
mod tests {

    use proptest::{prop_assert, proptest};

    use super::{GroupRules, WorkRange};
    use crate::abi::*;

    fn gpu() -> GroupRules {
        GroupRules {
            max_size: 1024,
            device_max_size: 1024,
            max_sizes: [1024, 1024, 64],
            max_groups: [i32::MAX as usize, 65535, 65535],
            required: None,
            most_by_registers: 640,
            defect: None,
            best_size: 256,
            multiple: 32,
            driver_picks: false,
            chosen: Default::default(),
        }
    }

    fn tile(range: WorkRange) -> crate::Result<crate::backend::Geometry> {
        let mut geometry = range.untiled();
        gpu().tile(&range, &mut geometry).map(|()| geometry)
    }

    fn range(global: [usize; 3], local: Option<[usize; 3]>) -> WorkRange {
        WorkRange { dimensions: 3, offset: [0; 3], global, local }
    }

    #[test]
    fn the_choice_fills_whole_sub_groups_and_respects_the_grid() {
        let chosen = |global| tile(range(global, None)).unwrap().local;
        assert_eq!(chosen([1 << 20, 1, 1]), [256, 1, 1]);
        assert_eq!(chosen([4000, 1, 1]), [160, 1, 1]);
        assert_eq!(chosen([1009, 1, 1]), [1, 1, 1]);
        assert_eq!(chosen([4, 1024, 1]), [4, 64, 1]);
        assert_eq!(chosen([256, 200_000, 1]), [64, 4, 1]);
    }

    #[test]
    fn wrong_groups_and_wrapping_ranges_are_refused() {
        let code = |range| tile(range).unwrap_err().code();
        for local in [[3, 1, 1], [0, 1, 1], [1, 1, 128], [64, 32, 1]] {
            assert_eq!(code(range([128; 3], Some(local))), UR_RESULT_ERROR_INVALID_WORK_GROUP_SIZE);
        }
        assert_eq!(code(range([1, 1 << 20, 1], Some([1; 3]))), UR_RESULT_ERROR_INVALID_VALUE);
        assert_eq!(
            code(WorkRange { offset: [usize::MAX, 0, 0], ..range([2, 1, 1], None) }),
            UR_RESULT_ERROR_INVALID_VALUE
        );
    }

    proptest! {
        #[test]
        fn every_modest_range_gets_groups_that_tile_it(global in [1usize..1 << 24, 1usize..65536, 1usize..4096]) {
            let geometry = tile(range(global, None)).unwrap();
            prop_assert!((0..3).all(|axis| geometry.groups[axis] * geometry.local[axis] == global[axis]));
        }
    }
}

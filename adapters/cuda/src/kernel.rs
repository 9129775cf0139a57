//! Launches with attributes.

use std::ptr::null_mut;

use ferrule_stream::RawLaunch;
use ferrule_stream::api::{DriverResult, RawStream, code};

use crate::driver::{
    FUNCTION_ANY_CLUSTER_SIZE, LAUNCH_CLUSTER, LAUNCH_COOPERATIVE, LaunchAttribute, LaunchConfig,
};
use crate::{Cuda, call};

/// Larger clusters have to be asked for, as not every chip has them.
const PORTABLE_CLUSTER: u32 = 8;

impl Cuda {
    /// # Safety
    /// As for [`Api::launch`].
    #[inline(always)]
    pub(crate) unsafe fn launch_with(
        &self,
        launch: &RawLaunch,
        stream: RawStream,
        attributes: &[LaunchAttribute],
    ) -> DriverResult {
        let &RawLaunch { function, groups, local, local_bytes, parameters, .. } = launch;
        let attribute_count = attributes.len() as u32;
        let attributes = attributes.first().map_or(std::ptr::null(), |_| attributes.as_ptr());
        let config = LaunchConfig { groups, local, local_bytes, stream, attributes, attribute_count };
        // SAFETY: the caller vouches for the launch, and the attributes outlive the call.
        unsafe { call!(self, cuLaunchKernelEx?(&config, function, parameters, null_mut())) }
    }

    /// # Safety
    /// As for [`Api::launch`].
    #[cold]
    pub(crate) unsafe fn launch_clusters(
        &self,
        launch: &RawLaunch,
        stream: RawStream,
        cluster: [u32; 3],
    ) -> DriverResult {
        let attribute = |id, numbers: &[u32]| {
            let mut value = [0; 16];
            value[..numbers.len()].copy_from_slice(numbers);
            LaunchAttribute { id, padding: 0, value }
        };
        let attributes = [attribute(LAUNCH_CLUSTER, &cluster), attribute(LAUNCH_COOPERATIVE, &[1])];
        // SAFETY: the caller vouches for the launch.
        unsafe {
            if cluster.into_iter().fold(1, u32::saturating_mul) > PORTABLE_CLUSTER {
                self.api.function_set_attribute(launch.function, FUNCTION_ANY_CLUSTER_SIZE, 1)?;
            }
            self.launch_with(launch, stream, &attributes[..if launch.cooperative { 2 } else { 1 }])
        }
    }
}

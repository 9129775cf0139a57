//! The enums and flag sets that entry points take, by the names of their types.

use ferrule_abi::*;

pub struct Enum {
    pub c_name: &'static str,
    pub has: fn(u32) -> bool,
    /// A member's name, or else the number.
    pub describe: fn(u32) -> String,
}

fn has<E: CEnum>(number: u32) -> bool {
    Raw::<E>::new(number).get().is_some()
}

fn describe<E: CEnum>(number: u32) -> String {
    format!("{:?}", Raw::<E>::new(number))
}

macro_rules! enums {
    ($($ty:ident)*) => {
        static ENUMS: &[Enum] = &[$(Enum { c_name: stringify!($ty), has: has::<$ty>, describe: describe::<$ty> }),*];
    };
}

enums! {
    ferrule_device_info_t ur_adapter_info_t ur_buffer_create_type_t ur_context_info_t ur_device_info_t
    ur_device_type_t ur_event_info_t ur_execution_info_t ur_exp_command_buffer_info_t
    ur_exp_external_mem_type_t ur_exp_external_semaphore_type_t ur_exp_image_mem_type_t ur_exp_peer_info_t
    ur_image_info_t ur_kernel_exec_info_t ur_kernel_group_info_t ur_kernel_info_t ur_kernel_sub_group_info_t
    ur_logger_level_t ur_mem_info_t ur_physical_mem_info_t ur_platform_info_t ur_profiling_info_t
    ur_program_build_info_t ur_program_info_t ur_queue_info_t ur_sampler_info_t ur_usm_alloc_info_t
    ur_usm_pool_info_t ur_virtual_mem_granularity_info_t ur_virtual_mem_info_t
}

/// The enum of a parameter of type `Raw<E>`.
pub fn named(ty: &str) -> Option<&'static Enum> {
    let name = ty.strip_prefix("Raw<")?.strip_suffix('>')?;
    ENUMS.iter().find(|known| known.c_name == name)
}

/// The bits that a set of flags does not have.
pub fn flags_mask(ty: &str) -> Option<u32> {
    match ty {
        "ferrule_register_flags_t" => Some(!FERRULE_REGISTER_READ_ONLY),
        "ur_exp_image_copy_flags_t" => Some(UR_EXP_IMAGE_COPY_FLAGS_MASK),
        "ur_map_flags_t" => Some(UR_MAP_FLAGS_MASK),
        "ur_mem_flags_t" => Some(UR_MEM_FLAGS_MASK),
        "ur_usm_advice_flags_t" => Some(UR_USM_ADVICE_FLAGS_MASK),
        "ur_usm_migration_flags_t" => Some(UR_USM_MIGRATION_FLAGS_MASK),
        "ur_virtual_mem_access_flags_t" => Some(UR_VIRTUAL_MEM_ACCESS_FLAGS_MASK),
        _ => None,
    }
}

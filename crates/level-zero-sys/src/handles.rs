//! Handles. They are numbers here and pointers in the header, so that they can cross threads.

macro_rules! handles {
    ($($name:ident)*) => {$(
        /// A pointer that only the driver follows. Zero is null.
        #[repr(transparent)]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $name(pub usize);

        impl From<usize> for $name {
            fn from(handle: usize) -> Self {
                Self(handle)
            }
        }

        impl From<$name> for usize {
            fn from(handle: $name) -> Self {
                handle.0
            }
        }
    )*};
}

handles! {
    ze_driver_handle_t ze_device_handle_t ze_context_handle_t ze_command_list_handle_t
    ze_event_pool_handle_t ze_event_handle_t ze_module_handle_t ze_module_build_log_handle_t
    ze_kernel_handle_t ze_image_handle_t ze_sampler_handle_t ze_physical_mem_handle_t
    ze_command_queue_handle_t ze_fence_handle_t
}

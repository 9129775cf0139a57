//! Makes an export vanish, as in a driver that is older than the function.

use std::ffi::{CString, c_void};
use std::mem::MaybeUninit;
use std::ptr;

const RTLD_DL_SYMENT: i32 = 1;
const PAGE: usize = 4096;

/// Clears the address in this library's own entry for `name`, so that the dynamic linker passes it over.
pub(crate) fn hide_export(name: &str) {
    let c_name = CString::new(name).expect("a variable holds no NUL");
    let mut info = MaybeUninit::<libc::Dl_info>::zeroed();
    let mut entry: *mut c_void = ptr::null_mut();
    // SAFETY: the entry is this library's, in a segment without code, and the library is still being
    // loaded, so no other thread looks at it.
    unsafe {
        libc::dladdr(hide_export as *const c_void, info.as_mut_ptr());
        let library = libc::dlopen(info.assume_init().dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        let function = libc::dlsym(library, c_name.as_ptr());
        if function.is_null() {
            return;
        }
        libc::dladdr1(function, info.as_mut_ptr(), &mut entry, RTLD_DL_SYMENT);
        let address = &raw mut (*entry.cast::<libc::Elf64_Sym>()).st_value;
        let page = address.map_addr(|at| at & !(PAGE - 1)).cast();
        assert_eq!(libc::mprotect(page, PAGE, libc::PROT_READ | libc::PROT_WRITE), 0);
        address.write(0);
    }
}

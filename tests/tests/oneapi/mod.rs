//! The oneAPI releases after 2025.3, which come as wheels and have no compiler.

use ferrule_tests::Software;

/// Each one's name, and its runtime with dpctl.
pub const LATER_RELEASES: [(&str, Software); 3] = [
    ("2026.0", Software::wheels("oneapi-2026.0", &["intel-sycl-rt==2026.0.0", "dpctl==0.22.1", "pytest"])),
    ("2026.1", Software::wheels("oneapi-2026.1", &["intel-sycl-rt==2026.1.2", "dpctl==0.22.1", "pytest"])),
    ("2026.2", Software::wheels("oneapi-2026.2", &["intel-sycl-rt==2026.2.1", "dpctl==0.22.1", "pytest"])),
];

//! Why a call is refused.

use ferrule_abi::ur_result_t;

pub struct Fault {
    pub code: ur_result_t,
    /// It starts with the name of the argument.
    pub reason: String,
}

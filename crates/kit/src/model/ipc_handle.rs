//! What a `ferrule_ipc_handle_t` holds.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use ferrule_abi::*;
use ferrule_support::BackendName;

use crate::backend::{Address, IpcHandle};
use crate::{Result, ensure};

/// It changes with the layout.
const FORMAT: &str = "ipc1";

/// A process id would not do: two containers on one machine may have the same one.
static THIS_PROCESS: LazyLock<usize> =
    LazyLock::new(|| RandomState::new().hash_one(std::process::id()) as usize);

/// An allocation as the process that owns it sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Export {
    pub process: usize,
    /// The pointer that was exported.
    pub address: Address,
    /// The allocation around it.
    pub base: Address,
    pub size: usize,
    /// The driver's allocation around that, which may be a slab of the pool.
    pub slab: Address,
    pub handle: IpcHandle,
}

fn tag(backend: BackendName) -> [u8; 16] {
    let mut bytes = FORMAT.bytes().chain(backend.as_str().bytes());
    std::array::from_fn(|_| bytes.next().unwrap_or(0))
}

impl Export {
    pub fn this_process() -> usize {
        *THIS_PROCESS
    }

    /// Where `address` is in a process that has the slab at `slab`.
    pub fn locate(&self, address: Address, slab: Address) -> Address {
        slab + address.0.wrapping_sub(self.slab.0)
    }

    pub fn encode(&self, backend: BackendName) -> ferrule_ipc_handle_t {
        let words =
            [self.process, self.address.0, self.base.0, self.size, self.slab.0].map(usize::to_ne_bytes);
        let mut bytes = tag(backend).into_iter().chain(self.handle.0).chain(words.into_iter().flatten());
        ferrule_ipc_handle_t { bytes: std::array::from_fn(|_| bytes.next().unwrap_or(0)) }
    }

    pub fn decode(handle: &ferrule_ipc_handle_t, backend: BackendName) -> Result<Self> {
        fn take<const N: usize>(bytes: &mut impl Iterator<Item = u8>) -> [u8; N] {
            std::array::from_fn(|_| bytes.next().unwrap_or(0))
        }
        let bytes = &mut handle.bytes.into_iter();
        let (found, handle) = (take(bytes), IpcHandle(take(bytes)));
        let [process, address, base, size, slab] = std::array::from_fn(|_| usize::from_ne_bytes(take(bytes)));
        ensure!(
            found == tag(backend)
                && slab <= base
                && address.checked_sub(base).is_some_and(|offset| offset < size),
            UR_RESULT_ERROR_INVALID_VALUE,
            "these bytes are not an IPC handle of Ferrule's {backend} backend"
        );
        Ok(Self {
            process,
            address: Address(address),
            base: Address(base),
            size,
            slab: Address(slab),
            handle,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_handle_is_read_back_by_its_own_backend_alone() {
        let [slab, base, address] = [0x1000, 0x1200, 0x1204].map(Address);
        let export = Export { process: 7, address, base, size: 8, slab, handle: IpcHandle([9; 64]) };
        let handle = export.encode(BackendName::Cuda);
        assert_eq!(Export::decode(&handle, BackendName::Cuda).unwrap(), export);
        assert_eq!(export.locate(address, Address(0x8000)), Address(0x8204));
        assert!(Export::decode(&handle, BackendName::Hip).is_err());
        assert!(
            Export::decode(&Export { size: 4, ..export }.encode(BackendName::Cuda), BackendName::Cuda)
                .is_err()
        );
    }
}

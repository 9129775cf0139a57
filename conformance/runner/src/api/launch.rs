//! Kernel launches.

use std::ffi::c_void;
use std::ptr;

use bytemuck::Pod;
use ferrule_abi::*;
use ferrule_kernels::HostKernel;
use ferrule_kernels::host_kernels::{IOTA, MIX, SLOW_WRITE};

use super::call::{Call, call};
use super::command::{Command, copy};
use super::entries::{
    ferruleEnqueueKernelLaunchWithArgs, urCommandBufferAppendKernelLaunchExp, urEnqueueKernelLaunch,
    urKernelSetArgLocal, urKernelSetArgMemObj, urKernelSetArgPointer, urKernelSetArgSampler,
    urKernelSetArgValue,
};
use super::handle::{Kernel, Mem, Queue};
use super::memory::Usm;
use super::pass::{Pass, source};
use super::test::{Target, Test};
use crate::values;

/// Keeps `SLOW_WRITE` busy for some tens of milliseconds: long enough for what should wait to overtake it.
pub const SLOW: u32 = 3_000_000;

#[derive(Clone)]
pub enum Arg {
    Value(Vec<u8>),
    Pointer(*mut c_void),
    Memory(ur_mem_handle_t),
    Local(usize),
    Sampler(ur_sampler_handle_t),
}

pub fn value<T: Pod>(value: T) -> Arg {
    Arg::Value(bytemuck::bytes_of(&value).to_vec())
}

/// A `u32`, which most value arguments are.
pub fn word(word: u32) -> Arg {
    value(word)
}

impl<T> From<&Usm<T>> for Arg {
    fn from(memory: &Usm<T>) -> Self {
        Self::Pointer(memory.at(0))
    }
}

impl From<&Mem> for Arg {
    fn from(memory: &Mem) -> Self {
        Self::Memory(memory.0)
    }
}

impl Arg {
    /// As a launch that carries its arguments takes it.
    pub fn carried(&self, index: usize) -> ferrule_kernel_arg_t {
        type Union = ferrule_kernel_arg_value_t;
        let (kind, size, value) = match *self {
            Self::Value(ref bytes) => (FERRULE_KERNEL_ARG_VALUE, bytes.len(), Union { bytes: source(bytes) }),
            Self::Pointer(pointer) => (FERRULE_KERNEL_ARG_POINTER, 8, Union { pointer }),
            Self::Local(size) => (FERRULE_KERNEL_ARG_LOCAL, size, Union::default()),
            Self::Sampler(sampler) => (FERRULE_KERNEL_ARG_SAMPLER, 8, Union { sampler }),
            Self::Memory(memory) => {
                let memory =
                    ferrule_kernel_arg_memory_t { hMem: memory, access: UR_MEM_FLAG_READ_WRITE.pass() };
                (FERRULE_KERNEL_ARG_MEMORY, 8, Union { memory })
            }
        };
        call!(ferrule_kernel_arg_t { kind, index: index as u32, size, value })
    }
}

impl Kernel {
    #[track_caller]
    pub fn set(&self, index: u32, arg: &Arg) {
        let kernel = self.0;
        match *arg {
            Arg::Value(ref bytes) => {
                let set = call!(urKernelSetArgValue { argSize: bytes.len(), pArgValue: source(bytes) });
                urKernelSetArgValue { hKernel: kernel, argIndex: index, ..set }.ok();
            }
            Arg::Pointer(to) => {
                call!(urKernelSetArgPointer { hKernel: kernel, argIndex: index, pArgValue: to }).ok()
            }
            Arg::Memory(to) => {
                call!(urKernelSetArgMemObj { hKernel: kernel, argIndex: index, hArgValue: to }).ok()
            }
            Arg::Sampler(to) => {
                call!(urKernelSetArgSampler { hKernel: kernel, argIndex: index, hArgValue: to }).ok()
            }
            Arg::Local(size) => {
                call!(urKernelSetArgLocal { hKernel: kernel, argIndex: index, argSize: size }).ok()
            }
        }
    }
}

/// A kernel whose arguments are set, and how to launch it. Sizes and offsets have x first.
#[derive(Clone)]
pub struct Launch {
    pub kernel: Kernel,
    global: Vec<usize>,
    local: Option<Vec<usize>>,
    offset: Option<Vec<usize>>,
    properties: Vec<ur_kernel_launch_property_t>,
}

impl Launch {
    #[track_caller]
    pub fn new(kernel: Kernel, args: &[Arg], global: &[usize]) -> Self {
        (0..).zip(args).for_each(|(index, arg)| kernel.set(index, arg));
        Self { kernel, global: global.to_vec(), local: None, offset: None, properties: Vec::new() }
    }

    pub fn over(self, global: &[usize]) -> Self {
        Self { global: global.to_vec(), ..self }
    }

    pub fn groups_of(self, local: &[usize]) -> Self {
        Self { local: Some(local.to_vec()), ..self }
    }

    pub fn offset(self, offset: &[usize]) -> Self {
        Self { offset: Some(offset.to_vec()), ..self }
    }

    /// Adds a property. As with libsycl, the bytes of the union that `set` leaves alone are garbage.
    pub fn property(
        mut self,
        id: ur_kernel_launch_property_id_t,
        set: impl FnOnce(&mut ur_kernel_launch_property_value_t),
    ) -> Self {
        let mut value = ur_kernel_launch_property_value_t { clusterDim: [0xdead_beef; 3] };
        set(&mut value);
        self.properties.push(ur_kernel_launch_property_t { id: id.into(), value });
        self
    }

    pub fn cooperative(self) -> Self {
        self.property(UR_KERNEL_LAUNCH_PROPERTY_ID_COOPERATIVE, |value| value.cooperative = 1)
    }

    /// The same launch, as a command of a graph.
    pub fn node(&self) -> urCommandBufferAppendKernelLaunchExp {
        let launch = self.call();
        call!(urCommandBufferAppendKernelLaunchExp {
            hKernel: launch.hKernel,
            workDim: launch.workDim,
            pGlobalWorkOffset: self.offset.as_deref().unwrap_or(&[0; 3]).as_ptr(),
            pGlobalWorkSize: launch.pGlobalWorkSize,
            pLocalWorkSize: launch.pLocalWorkSize,
        })
    }

    /// The same launch with these arguments in place of the kernel's.
    pub fn carrying(&self, args: &[ferrule_kernel_arg_t]) -> ferruleEnqueueKernelLaunchWithArgs {
        let launch = self.call();
        call!(ferruleEnqueueKernelLaunchWithArgs {
            hKernel: launch.hKernel,
            workDim: launch.workDim,
            pGlobalWorkOffset: launch.pGlobalWorkOffset,
            pGlobalWorkSize: launch.pGlobalWorkSize,
            pLocalWorkSize: launch.pLocalWorkSize,
            numArgs: args.len() as u32,
            pArgs: args.as_ptr(),
            numPropsInLaunchPropList: launch.numPropsInLaunchPropList,
            launchPropList: launch.launchPropList,
        })
    }
}

/// Arguments for [`Launch::carrying`]. They point into `args`.
pub fn carried(args: &[Arg]) -> Vec<ferrule_kernel_arg_t> {
    args.iter().enumerate().map(|(index, arg)| arg.carried(index)).collect()
}

impl Command for &Launch {
    type Call = urEnqueueKernelLaunch;

    fn call(&self) -> Self::Call {
        let or_null = |sizes: &Option<Vec<usize>>| sizes.as_ref().map_or(ptr::null(), Vec::as_ptr);
        call!(urEnqueueKernelLaunch {
            hKernel: &self.kernel,
            workDim: self.global.len() as u32,
            pGlobalWorkOffset: or_null(&self.offset),
            pGlobalWorkSize: self.global.as_ptr(),
            pLocalWorkSize: or_null(&self.local),
            numPropsInLaunchPropList: self.properties.len() as u32,
            launchPropList: self.properties.first().map_or(ptr::null(), |_| self.properties.as_ptr()),
        })
    }
}

impl Test {
    /// A launch of a new kernel object.
    #[track_caller]
    pub fn launch(&self, host_kernel: &HostKernel, args: &[Arg], global: &[usize]) -> Launch {
        Launch::new(self.kernel(host_kernel), args, global)
    }

    /// `out[i] = base + i`
    pub fn iota(&self, out: impl Into<Arg>, base: u32, len: usize) -> Launch {
        self.launch(&IOTA, &[out.into(), word(base)], &[len])
    }

    /// `out[i] = input[i] * 3 + add`
    pub fn mix(&self, out: impl Into<Arg>, input: impl Into<Arg>, add: u32, len: usize) -> Launch {
        self.launch(&MIX, &[out.into(), input.into(), word(add)], &[len])
    }

    /// `out[0] = value`, after a while.
    pub fn slow_write(&self, out: impl Into<Arg>, value: u32) -> Launch {
        self.launch(&SLOW_WRITE, &[out.into(), word(value), word(SLOW)], &[1])
    }

    /// Checks that a queue still works, after an error or on a new kind of device.
    #[track_caller]
    pub fn check_usable(&self, queue: &Queue) {
        let out = self.zeros::<u32>(64);
        if self.target == Target::Other {
            queue.run(copy(&out, source(&counting(9, 64)), out.bytes()));
        } else {
            queue.run(&self.iota(&out, 9, 64));
        }
        let written = queue.read(&out);
        assert!(
            written == counting(9, 64) || !values::are_checked(),
            "the queue is not usable: it wrote {written:?}"
        );
    }
}

/// What `IOTA` writes.
pub fn counting(base: u32, len: usize) -> Vec<u32> {
    (base..).take(len).collect()
}

//! A kernel's arguments, from when they are set until a launch takes them.

use std::ffi::CString;
use std::sync::Weak;

use ferrule_abi::*;
use smallvec::SmallVec;

use super::context::Context;
use super::device::DeviceRef;
use super::handle::{Handle, Ref};
use super::image::Sampler;
use super::memory::{Memory, MemoryFlags};
use super::submission::Submission;
use crate::backend::{Access, Address, Argument, Backend};
use crate::host::small_host_copy;
use crate::{Result, bail, ensure, error, limits};

/// What the largest type needs, a vector of sixteen 64-bit numbers.
const MAX_LOCAL_ALIGNMENT: usize = 128;

/// What a kernel's arguments are checked against.
pub struct Signature {
    pub name: CString,
    /// How many parameters it has, where the driver or the image tells.
    pub argument_count: Option<u32>,
    pub ignores_surplus_argument: bool,
}

/// An argument as the caller gives it.
pub enum ArgValue<'a, B: Backend> {
    Value(&'a [u8]),
    Pointer(Address),
    Local(usize),
    Memory(&'a Handle<Memory<B>>, Access),
    Sampler(&'a Handle<Sampler<B>>),
}

impl<'a, B: Backend> ArgValue<'a, B> {
    /// libsycl gives an empty accessor as a null buffer.
    pub fn memory(memory: Option<&'a Handle<Memory<B>>>, access: MemoryFlags) -> Self {
        memory.map_or(Self::Pointer(Address::NULL), |memory| Self::Memory(memory, access.access()))
    }
}

/// An object among the arguments. It is held weakly, since libsycl keeps kernels for ever.
enum Object<B: Backend> {
    Memory(Weak<Handle<Memory<B>>>, Access),
    Sampler(Weak<Handle<Sampler<B>>>),
}

/// An object among the arguments, held for a launch.
pub enum BoundObject<B: Backend> {
    Memory(Ref<Memory<B>>, Access),
    Sampler(Ref<Sampler<B>>),
}

pub struct Arguments<B: Backend> {
    values: Vec<Argument<B>>,
    /// The indices below `values.len()` that have not been set.
    gaps: Vec<usize>,
    objects: Vec<(usize, Object<B>)>,
    has_local: bool,
}

impl<B: Backend> Default for Arguments<B> {
    fn default() -> Self {
        Self { values: Vec::new(), gaps: Vec::new(), objects: Vec::new(), has_local: false }
    }
}

impl<B: Backend> Clone for Arguments<B> {
    fn clone(&self) -> Self {
        let objects = self.objects.iter().map(|(index, object)| match object {
            Object::Memory(memory, access) => (*index, Object::Memory(memory.clone(), *access)),
            Object::Sampler(sampler) => (*index, Object::Sampler(sampler.clone())),
        });
        Self {
            values: self.values.clone(),
            gaps: self.gaps.clone(),
            objects: objects.collect(),
            has_local: self.has_local,
        }
    }
}

impl<B: Backend> Arguments<B> {
    #[inline]
    pub fn values(&self) -> &[Argument<B>] {
        &self.values
    }

    #[inline(always)]
    pub fn set(&mut self, kernel: &Signature, index: u32, arg: ArgValue<B>) -> Result {
        // libsycl may give scratch memory as one more local argument than the kernel has.
        let count = kernel.argument_count.map_or(limits::ARGUMENT_COUNT, |count| count as usize);
        let index = index as usize;
        ensure!(
            index < count + usize::from(matches!(arg, ArgValue::Local(_)) || kernel.ignores_surplus_argument),
            UR_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX,
            "{:?} has no argument {index}: it takes at most {count}",
            kernel.name
        );
        if let ArgValue::Local(size) = arg {
            ensure!(
                size > 0,
                UR_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE,
                "a local argument cannot be empty"
            );
        }
        if index >= self.values.len() || !self.gaps.is_empty() || !self.objects.is_empty() {
            self.make_room(index);
        }
        match (arg, &mut self.values[index]) {
            (ArgValue::Value(new), Argument::Value(old)) if old.len() == new.len() => {
                old.copy_from_slice(new)
            }
            (ArgValue::Value(bytes), slot) => *slot = Argument::Value(small_host_copy(bytes)?),
            (ArgValue::Pointer(address), slot) => *slot = Argument::Pointer(address),
            (ArgValue::Local(size), slot) => {
                (*slot, self.has_local) = (Argument::Local { size, offset: 0 }, true)
            }
            (ArgValue::Memory(memory, access), slot) => {
                *slot = Argument::Pointer(Address::NULL);
                self.objects.push((index, Object::Memory(memory.downgrade(), access)));
            }
            (ArgValue::Sampler(sampler), slot) => {
                *slot = Argument::Pointer(Address::NULL);
                self.objects.push((index, Object::Sampler(sampler.downgrade())));
            }
        }
        Ok(())
    }

    /// Makes `index` a slot that counts as set and holds no object.
    fn make_room(&mut self, index: usize) {
        if index >= self.values.len() {
            self.gaps.extend(self.values.len()..index);
            self.values.resize_with(index + 1, || Argument::Pointer(Address::NULL));
        } else {
            self.gaps.retain(|&gap| gap != index);
            self.objects.retain(|(held, _)| *held != index);
        }
    }

    /// Replaces all arguments with those that a launch carries. Their storage is reused.
    #[inline]
    pub fn replace<'a>(
        &mut self,
        kernel: &Signature,
        new: impl Iterator<Item = Result<(u32, ArgValue<'a, B>)>>,
    ) -> Result {
        self.gaps.clear();
        self.objects.clear();
        self.has_local = false;
        // While they come in order, as they nearly always do, each overwrites the last launch's.
        let mut filled = 0;
        for argument in new {
            let (index, arg) = argument?;
            if index as usize != filled {
                self.values.truncate(filled);
            }
            self.set(kernel, index, arg)?;
            filled = filled.max(index as usize + 1);
        }
        self.values.truncate(filled);
        Ok(())
    }

    /// Checks that all are set and places the local ones after `scratch` bytes. Gives how many arguments
    /// the kernel gets, and how much local memory.
    #[inline(always)]
    pub fn lay_out(&mut self, expected: Option<u32>, scratch: usize) -> Result<(usize, usize)> {
        let count = expected.map_or(self.values.len(), |count| count as usize);
        if self.values.len() < count || !self.gaps.is_empty() {
            let unset = self.gaps.first().copied().unwrap_or(self.values.len());
            bail!(UR_RESULT_ERROR_INVALID_KERNEL_ARGS, "argument {unset} of the kernel has not been set");
        }
        Ok((count, if self.has_local { self.place_local(count, scratch) } else { scratch }))
    }

    /// The total saturates, and no device has that much.
    fn place_local(&mut self, count: usize, scratch: usize) -> usize {
        let (taken, surplus) = self.values.split_at_mut(count);
        let mut end = match surplus {
            [Argument::Local { size, .. }] => scratch.max(*size),
            _ => scratch,
        };
        for argument in taken {
            if let Argument::Local { size, offset } = argument {
                // The element type is unknown, but its alignment divides the size.
                let alignment = (1 << size.trailing_zeros()).min(MAX_LOCAL_ALIGNMENT);
                *offset = end.checked_next_multiple_of(alignment).unwrap_or(usize::MAX);
                end = offset.saturating_add(*size);
            }
        }
        end
    }

    #[inline(always)]
    pub fn has_objects(&self) -> bool {
        !self.objects.is_empty()
    }

    /// Puts the driver's objects for `device` in place. With a submission, buffers are brought there too.
    pub fn bind(
        &mut self,
        context: &Handle<Context<B>>,
        device: DeviceRef<B>,
        mut submission: Option<&mut Submission<B>>,
    ) -> Result<BoundObjects<B>> {
        let mut bound = BoundObjects::new();
        for (index, object) in &self.objects {
            let released = || {
                error!(UR_RESULT_ERROR_INVALID_MEM_OBJECT, "the object in argument {index} has been released")
            };
            let check = |owner: &Handle<Context<B>>| {
                ensure!(
                    owner == context,
                    UR_RESULT_ERROR_INVALID_CONTEXT,
                    "the object in argument {index} is another context's"
                );
                Ok(())
            };
            match object {
                Object::Memory(memory, access) => {
                    let memory = memory.upgrade().ok_or_else(released)?;
                    check(&memory.context)?;
                    self.values[*index] = memory.as_argument(device)?;
                    submission
                        .as_deref_mut()
                        .map_or(Ok(()), |submission| memory.acquire(submission, *access))?;
                    bound.push(BoundObject::Memory(memory, *access));
                }
                Object::Sampler(sampler) => {
                    let sampler = sampler.upgrade().ok_or_else(released)?;
                    check(&sampler.context)?;
                    self.values[*index] = Argument::Sampler(sampler.on(Some(device))?);
                    bound.push(BoundObject::Sampler(sampler));
                }
            }
        }
        Ok(bound)
    }

    /// Lets go of the driver's objects.
    pub fn unbind(&mut self) {
        for (index, _) in &self.objects {
            self.values[*index] = Argument::Pointer(Address::NULL);
        }
    }
}

pub type BoundObjects<B> = SmallVec<[BoundObject<B>; 8]>;

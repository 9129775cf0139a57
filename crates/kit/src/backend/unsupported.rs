//! The type of an object that a backend never makes.

use std::ffi::CStr;
use std::ops::Range;

use super::{Access, Address, Backend, Buffer, Graph, Image, Kernel, KernelLimits, Module, Object, Place};
use crate::Result;

#[derive(Debug)]
pub enum Unsupported {}

impl Object for Unsupported {}

impl Image for Unsupported {}

impl<B: Backend> Graph<B> for Unsupported {}

impl<B: Backend> Module<B> for Unsupported {
    fn kernel(&self, _name: &CStr) -> Result<B::Kernel> {
        match *self {}
    }

    fn kernel_names(&self) -> Result<Vec<String>> {
        match *self {}
    }
}

impl<B: Backend> Kernel<B> for Unsupported {
    fn limits(&self, _device: &'static B::Device) -> Result<KernelLimits> {
        match *self {}
    }
}

impl Buffer for Unsupported {
    fn sub_buffer(&self, _range: Range<usize>, _access: Access) -> Result<Self> {
        match *self {}
    }
}

impl<B: Backend<Buffer = Unsupported>> Place<'_, B> {
    pub fn address(self) -> Address {
        match self {
            Self::Address(address) => address,
            Self::Buffer(buffer, _) => match *buffer {},
        }
    }
}

//! The nodes of graphs.

use mock_core::gpu::copy::{Fill, Place};
use mock_core::gpu::ffi::{In, Out};
use mock_core::gpu::launch::Geometry;
use mock_core::gpu::{Error, Handle};

use crate::GPU;
use crate::memory::ANY_DIRECTION;

/// `hipKernelNodeParams`.
#[repr(C)]
struct KernelNode {
    block: [u32; 3],
    extra: usize,
    function: Handle,
    grid: [u32; 3],
    parameters: In<In<u8>>,
    shared: u32,
}

/// `hipMemsetParams`.
#[repr(C)]
struct FillNode {
    address: usize,
    element: u32,
    height: usize,
    pitch: usize,
    value: u32,
    width: usize,
}

mock_core::exports! { |call|
    Makes hipGraphAddKernelNode(node: Out<Handle>, graph: Handle, after: In<Handle>, count: usize, kernel: In<KernelNode>) {
        let &KernelNode { function, grid, block, shared, parameters, .. } = kernel.get()?;
        let geometry = Geometry { grid, block, shared, ..Geometry::default() };
        node.set(call.add_kernel(graph, after.slice(count)?, function, geometry, parameters)?)
    }
    Does hipGraphExecKernelNodeSetParams(executable: Handle, node: Handle, kernel: In<KernelNode>) {
        let &KernelNode { function, grid, block, shared, parameters, .. } = kernel.get()?;
        call.set_kernel(executable, node, function, Geometry { grid, block, shared, ..Geometry::default() }, parameters)
    }
    Makes hipGraphAddMemcpyNode1D(
        node: Out<Handle>, graph: Handle, after: In<Handle>, count: usize, to: usize, from: usize, size: usize, direction: u32,
    ) {
        Error::NOT_SUPPORTED.unless(direction == ANY_DIRECTION)?;
        let (to, from) = (Place::Unified(to).into(), Place::Unified(from).into());
        node.set(call.add_copy(graph, after.slice(count)?, to, from, [size, 1, 1])?)
    }
    Makes hipGraphAddMemsetNode(node: Out<Handle>, graph: Handle, after: In<Handle>, count: usize, fill: In<FillNode>) {
        let &FillNode { address, value, element, width, height, .. } = fill.get()?;
        Error::NOT_SUPPORTED.unless(height == 1)?;
        node.set(call.add_fill(graph, after.slice(count)?, Fill { address, value, element: element as usize, count: width })?)
    }
}

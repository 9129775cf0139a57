// Makes the compiler emit the kernels of the one program that -DPROGRAM_<name> picks. Never run.
#include "kernels.hpp"

template <int Dims, class Kernel> void emit(sycl::handler &handler, const void *kernel) {
  handler.parallel_for(*static_cast<const sycl::nd_range<Dims> *>(kernel), *static_cast<const Kernel *>(kernel));
}

template <int Dims, class... Kernels> void emit_all(sycl::handler &handler, const void *kernel) {
  (emit<Dims, Kernels>(handler, kernel), ...);
}

// The host side of `caller` links against it too.
#if defined(PROGRAM_callee) || !defined(__SYCL_DEVICE_ONLY__)
SYCL_EXTERNAL u32 triple(u32 x) { return 3 * x; }
#endif

void program([[maybe_unused]] sycl::handler &h, [[maybe_unused]] const void *k) {
#if defined(PROGRAM_basic)
  emit_all<1, Empty, Iota, Mix, Values, Address, Indirect, Ids<1>, Reverse, LocalLayout, SlowWrite, Meet,
           GridSum, Multiprocessor>(h, k);
  emit_all<2, Ids<2>, Tile, RequiredSize>(h, k);
  emit_all<3, Ids<3>>(h, k);
#elif defined(PROGRAM_features)
  emit_all<1, RootBarrier, Specialized, Scratch, Fault>(h, k);
#elif defined(PROGRAM_bounded)
  emit_all<2, BoundedSize>(h, k);
#elif defined(PROGRAM_globals)
  emit_all<1, AddToGlobal>(h, k);
#elif defined(PROGRAM_cluster)
  emit_all<1, ClusterSize>(h, k);
#elif defined(PROGRAM_caller)
  emit_all<1, CallLinked>(h, k);
#elif defined(PROGRAM_images)
  emit_all<2, ReadImage<sycl::float4>, ReadImage<sycl::int4>, ReadImage<sycl::uint4>, SampleImage>(h, k);
#elif defined(PROGRAM_bindless)
  emit_all<2, FetchBindless, SampleBindless>(h, k);
#endif
}

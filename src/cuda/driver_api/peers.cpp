// Copies between contexts, and peer access. There is one device, which is not its own peer.
#include <bit>

#include "cuda/call.h"

using namespace softwarp::cuda;

namespace {

void require_contexts(CUcontext destination, CUcontext source) {
  find_context(destination);
  find_context(source);
}

// The structures are alike, but that the contexts take the place of two reserved pointers.
CUDA_MEMCPY3D without_contexts(const CUDA_MEMCPY3D_PEER* description) {
  require_contexts(required(description).dstContext, required(description).srcContext);
  auto plain = std::bit_cast<CUDA_MEMCPY3D>(*description);
  plain.reserved0 = plain.reserved1 = nullptr;
  return plain;
}

void require_other_context(CUcontext peer, const Context& current) {
  require(peer != nullptr && find_context(peer).get() != &current, CUDA_ERROR_INVALID_CONTEXT);
}

}  // namespace

CUresult cuMemcpyPeer(CUdeviceptr destination, CUcontext destination_context, CUdeviceptr source,
                      CUcontext source_context, size_t bytes) {
  return call([&](Driver&) {
    require_contexts(destination_context, source_context);
    return cuMemcpyDtoD_v2(destination, source, bytes);
  });
}

CUresult cuMemcpyPeerAsync(CUdeviceptr destination, CUcontext destination_context,
                           CUdeviceptr source, CUcontext source_context, size_t bytes,
                           CUstream stream) {
  return call([&](Driver&) {
    require_contexts(destination_context, source_context);
    return cuMemcpyDtoDAsync_v2(destination, source, bytes, stream);
  });
}

CUresult cuMemcpy3DPeer(const CUDA_MEMCPY3D_PEER* description) {
  return call([&](Driver&) {
    const CUDA_MEMCPY3D plain = without_contexts(description);
    return cuMemcpy3D_v2(&plain);
  });
}

CUresult cuMemcpy3DPeerAsync(const CUDA_MEMCPY3D_PEER* description, CUstream stream) {
  return call([&](Driver&) {
    const CUDA_MEMCPY3D plain = without_contexts(description);
    return cuMemcpy3DAsync_v2(&plain, stream);
  });
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
  return call([&](Driver&, Context& context) {
    require_other_context(peer, context);
    require_flags(flags, 0);
    return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
  });
}

CUresult cuCtxDisablePeerAccess(CUcontext peer) {
  return call([&](Driver&, Context& context) {
    require_other_context(peer, context);
    return CUDA_ERROR_PEER_ACCESS_NOT_ENABLED;
  });
}

// These need two different devices.

CUresult cuDeviceGetP2PAttribute(int*, CUdevice_P2PAttribute, CUdevice, CUdevice) {
  return call([](Driver&) { return CUDA_ERROR_INVALID_DEVICE; });
}

CUresult cuDeviceGetP2PAtomicCapabilities(unsigned*, const CUatomicOperation*, unsigned, CUdevice,
                                          CUdevice) {
  return call([](Driver&) { return CUDA_ERROR_INVALID_DEVICE; });
}

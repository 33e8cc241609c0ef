// Streams, and host functions in them.
#include "cuda/call.h"
#include "cuda/pools.h"
#include "cuda/stream.h"
#include "cuda/thread_state.h"

using namespace softwarp;
using namespace softwarp::cuda;
using Kind = device::Stream::Kind;

namespace {

// `function` is given the context's status.
template <class Function>
void submit_host_call(CUstream handle, Function function) {
  const auto stream = find_stream(handle);
  stream->submit(device::HostCall([function, context = stream->context] {
    thread_state().in_host_function = true;  // these threads run nothing else
    function(context->status());
  }));
}

}  // namespace

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return call([&](Driver& driver, Context& context) {
    require(stream != nullptr);
    require_flags(flags, CU_STREAM_NON_BLOCKING);
    const Kind kind = flags == CU_STREAM_NON_BLOCKING ? Kind::NonBlocking : Kind::Blocking;
    *stream = driver.resources.add(std::make_shared<Stream>(context, kind));
  });
}

// Any priority is clamped to the device's range, which is just 0.
CUresult cuStreamCreateWithPriority(CUstream* stream, unsigned flags, int /*priority*/) {
  return cuStreamCreate(stream, flags);
}

CUresult cuStreamDestroy_v2(CUstream stream) {
  return call([&](Driver& driver) { driver.resources.destroy<Stream>(stream); });
}

CUresult cuStreamDestroy(CUstream stream) { return cuStreamDestroy_v2(stream); }

CUresult cuStreamQuery(CUstream handle) {
  return call([&](Driver& driver) {
    const auto stream = find_stream(handle);
    return driver.scheduler.is_idle(*stream->queue) ? stream->context->status()
                                                    : CUDA_ERROR_NOT_READY;
  });
}

CUresult cuStreamSynchronize(CUstream handle) {
  return call([&](Driver& driver) {
    const auto stream = find_stream(handle);
    driver.scheduler.wait(*stream->queue);
    pools().release_excess();
    return stream->context->status();
  });
}

CUresult cuStreamGetFlags(CUstream handle, unsigned* flags) {
  return call([&](Driver&) {
    const bool blocks = find_stream(handle)->queue->kind() != Kind::NonBlocking;
    required(flags) = blocks ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING;
  });
}

CUresult cuStreamGetPriority(CUstream handle, int* priority) {
  return call([&](Driver&) {
    find_stream(handle);
    required(priority) = 0;
  });
}

CUresult cuStreamGetId(CUstream handle, unsigned long long* id) {
  return call([&](Driver&) { required(id) = find_stream(handle)->id; });
}

CUresult cuStreamGetDevice(CUstream handle, CUdevice* device) {
  return call([&](Driver&) {
    find_stream(handle);
    required(device) = 0;
  });
}

CUresult cuStreamGetCtx_v2(CUstream handle, CUcontext* context, CUgreenCtx* green_context) {
  return call([&](Driver&) {
    required(context) = find_stream(handle)->context->handle;
    set_if_wanted(green_context, nullptr);
  });
}

CUresult cuStreamGetCtx(CUstream handle, CUcontext* context) {
  return cuStreamGetCtx_v2(handle, context, nullptr);
}

// Libraries ask this before ordinary work. No capture can begin, so the answer is known.
CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus* status) {
  return call([&](Driver&) {
    find_stream(handle);
    required(status) = CU_STREAM_CAPTURE_STATUS_NONE;
  });
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* data) {
  return call([&](Driver&) {
    require(function != nullptr);
    submit_host_call(stream, [=](CUresult status) {
      if (status == CUDA_SUCCESS) function(data);
    });
  });
}

CUresult cuStreamAddCallback(CUstream stream, CUstreamCallback callback, void* data,
                             unsigned flags) {
  return call([&](Driver&) {
    require(callback != nullptr);
    require_flags(flags, 0);
    submit_host_call(stream, [=](CUresult status) { callback(stream, status, data); });
  });
}

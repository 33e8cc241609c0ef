// Streams as the API knows them.
#pragma once

#include "cuda/resources.h"
#include "device/stream.h"

namespace softwarp::cuda {

struct Stream final : Resource {
  using Handle = CUstream;

  Stream(Context& owner, device::Stream::Kind kind)
      : Resource(owner), queue(std::make_shared<device::Stream>(context, kind)) {}

  // The one way in which asynchronous work reaches a stream.
  device::TaskPtr submit(device::Work work, const device::TaskPtr& dependency = {}) const;

  const std::shared_ptr<device::Stream> queue;
  const u64 id = new_id();
};

// Also knows the null stream, CU_STREAM_LEGACY and CU_STREAM_PER_THREAD, which are those of the
// current context. Fails for a bad handle, or with the context's sticky error.
std::shared_ptr<Stream> find_stream(CUstream handle);

}  // namespace softwarp::cuda

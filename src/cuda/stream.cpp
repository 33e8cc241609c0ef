#include "cuda/stream.h"

#include "cuda/driver.h"
#include "cuda/thread_state.h"

namespace softwarp::cuda {
namespace {

std::shared_ptr<Stream> own_stream(Context& context) {
  std::vector<std::shared_ptr<Stream>>& streams = thread_state().own_streams;
  for (const auto& stream : streams) {
    if (stream->context.get() == &context) return stream;
  }
  std::erase_if(streams, [](const auto& stream) { return stream->context->destroyed.load(); });
  return streams.emplace_back(std::make_shared<Stream>(context, device::Stream::Kind::Blocking));
}

}  // namespace

device::TaskPtr Stream::submit(device::Work work, const device::TaskPtr& dependency) const {
  return Driver::get().scheduler.submit(queue, std::move(work), dependency);
}

std::shared_ptr<Stream> find_stream(CUstream handle) {
  if (handle == nullptr) {
    handle = thread_state().in_per_thread_call ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
  }
  if (handle != CU_STREAM_LEGACY && handle != CU_STREAM_PER_THREAD) return find<Stream>(handle);

  const std::shared_ptr<Context> context = current_context();
  context->check();
  return handle == CU_STREAM_LEGACY ? find<Stream>(context->legacy_stream) : own_stream(*context);
}

}  // namespace softwarp::cuda

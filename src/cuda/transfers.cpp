// A call returns early wherever it does on a GPU, since a program may rely on that to feed a
// running kernel:
//
//                             synchronous   asynchronous
//   within device memory      early         early
//   page-locked or managed    waits         early
//   from pageable memory      waits         early if small, by way of a copy
//   to pageable memory        waits         waits
#include "cuda/transfers.h"

#include "cuda/driver.h"
#include "cuda/graph/capture.h"
#include "cuda/graph/operation.h"

namespace softwarp::cuda {
namespace {

constexpr u64 kMaxStagedBytes = 64 << 10;

bool may_return_early(const device::Transfer& transfer, Timing timing) {
  if (timing == Timing::Synchronous) {
    return transfer.destination_kind() == device::MemoryKind::Device &&
           transfer.source_kind() == device::MemoryKind::Device && !transfer.is_synchronous();
  }
  return transfer.destination_kind() &&
         (transfer.source_kind() || transfer.bytes() <= kMaxStagedBytes);
}

void issue(const Stream& stream, Timing timing, device::Transfer transfer) {
  if (may_return_early(transfer, timing)) {
    if (!transfer.source_kind()) transfer.stage_source();
    stream.submit(std::move(transfer));
  } else {
    refuse_if_capturing(stream);
    Driver::get().scheduler.perform(stream.queue, std::move(transfer));
    stream.context->check();
  }
}

}  // namespace

void copy(const Stream& stream, Timing timing, const device::Region& destination,
          const device::Region& source, const device::Extent& extent) {
  if (extent.empty()) return;
  if (timing == Timing::Asynchronous && is_capturing(stream)) {
    return capture(stream, CopyNode(destination, source, extent));
  }
  issue(stream, timing, {Driver::get().memory(), destination, source, extent});
}

void fill(const Stream& stream, Timing timing, const device::Region& destination,
          device::Pattern pattern, const device::Extent& extent) {
  if (extent.empty()) return;
  require(destination.address % pattern.bytes == 0 &&
          (extent.height == 1 || destination.pitch % pattern.bytes == 0));
  if (timing == Timing::Asynchronous && is_capturing(stream)) {
    return capture(stream, FillNode(destination, pattern, extent));
  }
  issue(stream, timing, {Driver::get().memory(), destination, pattern, extent});
}

}  // namespace softwarp::cuda

#include "cuda/runtime/per_thread.h"

#include "cuda/runtime/entry_points.h"

namespace softwarp::cuda::runtime {

std::span<const EntryPoint> per_thread_entry_points() {
  static const EntryPoint table[] = {
#define ENTRY_POINT(symbol)
#define PER_THREAD_ENTRY_POINT(symbol, plain_symbol) {#symbol, PerThread<plain_symbol>::call},
#define CUDA12_ENTRY_POINT(symbol)
#include "runtime_entry_points.def"
  };
  return table;
}

}  // namespace softwarp::cuda::runtime

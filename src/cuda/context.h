// Contexts as the API knows them.
#pragma once

#include <array>
#include <atomic>
#include <map>
#include <memory>
#include <mutex>

#include "cuda/api.h"
#include "device/stream.h"

namespace softwarp::device {
class Libc;
}  // namespace softwarp::device

namespace softwarp::cuda {

class Driver;

struct Context : device::Context, std::enable_shared_from_this<Context> {
  Context(CUcontext own_handle, unsigned initial_flags);

  // The sticky error, or CUDA_SUCCESS.
  CUresult status() const;
  void check() const;

  const CUcontext handle;
  const u64 id;  // the owner of its memory; unlike the handle, new after each reset
  CUstream legacy_stream = nullptr;
  std::atomic<bool> destroyed = false;

  std::atomic<unsigned> flags;
  std::atomic<CUfunc_cache> cache_config = CU_FUNC_CACHE_PREFER_NONE;
  std::array<std::atomic<size_t>, CU_LIMIT_MAX> limits{};
  std::shared_ptr<device::Libc> libc;  // for all of its modules
};

// The living contexts. Safe to use from many threads.
class Contexts {
 public:
  struct PrimaryState {
    unsigned flags = 0;
    bool active = false;
  };

  explicit Contexts(Driver& driver);

  CUcontext create(unsigned flags);
  void destroy(CUcontext handle);

  // Null if there is none.
  std::shared_ptr<Context> find(CUcontext handle) const;
  std::shared_ptr<Context> find_by_id(u64 id) const;

  // The primary context keeps its handle for good, and can be current while it is not active.
  bool is_primary(CUcontext handle) const { return handle == primary_; }
  CUcontext retain_primary();
  void release_primary();
  void reset_primary();
  void set_primary_flags(unsigned flags);
  PrimaryState primary_state() const;

 private:
  using Lock = std::unique_lock<std::mutex>;

  void add(CUcontext handle, unsigned flags);
  void remove(CUcontext handle, Lock lock);

  Driver& driver_;
  const CUcontext primary_;
  mutable std::mutex mutex_;
  std::map<CUcontext, std::shared_ptr<Context>> living_;
  unsigned primary_flags_ = 0;
  u64 primary_users_ = 0;
};

// The calling thread's context, sticky error or not. Fails if it has none.
std::shared_ptr<Context> current_context();

// The same for a null handle.
std::shared_ptr<Context> find_context(CUcontext handle);

}  // namespace softwarp::cuda

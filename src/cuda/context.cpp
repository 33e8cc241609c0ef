#include "cuda/context.h"

#include "cuda/driver.h"
#include "cuda/stream.h"
#include "cuda/thread_state.h"
#include "device/libc.h"

namespace softwarp::cuda {

Context::Context(CUcontext own_handle, unsigned initial_flags)
    : handle(own_handle), id(new_id()), flags(initial_flags) {
  limits[CU_LIMIT_STACK_SIZE] = 1024;
  limits[CU_LIMIT_PRINTF_FIFO_SIZE] = 1 << 20;
  limits[CU_LIMIT_MALLOC_HEAP_SIZE] = device::Heap::kDefaultBytes;
  limits[CU_LIMIT_MAX_L2_FETCH_GRANULARITY] = 64;
}

CUresult Context::status() const {
  const device::Error* error = fault();
  return error != nullptr ? status_of(error->failure()) : CUDA_SUCCESS;
}

void Context::check() const {
  if (fault() != nullptr) fail(status());
}

Contexts::Contexts(Driver& driver) : driver_(driver), primary_(new_handle<CUcontext>()) {}

CUcontext Contexts::create(unsigned flags) {
  auto* const handle = new_handle<CUcontext>();
  const Lock lock(mutex_);
  add(handle, flags);
  return handle;
}

void Contexts::destroy(CUcontext handle) {
  Lock lock(mutex_);
  require(!is_primary(handle) && living_.contains(handle), CUDA_ERROR_INVALID_CONTEXT);
  remove(handle, std::move(lock));
}

std::shared_ptr<Context> Contexts::find(CUcontext handle) const {
  const Lock lock(mutex_);
  const auto entry = living_.find(handle);
  return entry != living_.end() ? entry->second : nullptr;
}

std::shared_ptr<Context> Contexts::find_by_id(u64 id) const {
  const Lock lock(mutex_);
  for (const auto& [handle, context] : living_) {
    if (context->id == id) return context;
  }
  return nullptr;
}

CUcontext Contexts::retain_primary() {
  const Lock lock(mutex_);
  if (!living_.contains(primary_)) add(primary_, primary_flags_);
  ++primary_users_;
  return primary_;
}

void Contexts::release_primary() {
  Lock lock(mutex_);
  require(primary_users_ > 0, CUDA_ERROR_INVALID_CONTEXT);
  if (--primary_users_ == 0) remove(primary_, std::move(lock));
}

void Contexts::reset_primary() {
  Lock lock(mutex_);
  primary_flags_ = 0;
  remove(primary_, std::move(lock));
}

void Contexts::set_primary_flags(unsigned flags) {
  const Lock lock(mutex_);
  primary_flags_ = flags;
  if (living_.contains(primary_)) living_.at(primary_)->flags = flags;
}

Contexts::PrimaryState Contexts::primary_state() const {
  const Lock lock(mutex_);
  const bool active = living_.contains(primary_);
  return {active ? living_.at(primary_)->flags.load() : primary_flags_, active};
}

void Contexts::add(CUcontext handle, unsigned flags) {
  const auto context = std::make_shared<Context>(handle, flags);
  context->libc = std::make_shared<device::Libc>(driver_.memory(), 0);
  context->legacy_stream =
      driver_.resources.add(std::make_shared<Stream>(*context, device::Stream::Kind::Legacy));
  living_.emplace(handle, context);
}

void Contexts::remove(CUcontext handle, Lock lock) {
  const auto entry = living_.extract(handle);
  lock.unlock();  // other contexts go on while this one's work ends
  if (entry.empty()) return;
  Context& context = *entry.mapped();
  context.destroyed = true;
  driver_.scheduler.wait(context);
  driver_.resources.remove_all_of(context);
  driver_.memory().free_all(context.id);
}

std::shared_ptr<Context> current_context() {
  const Contexts& contexts = Driver::get().contexts;
  const std::vector<CUcontext>& stack = thread_state().context_stack;
  require(!stack.empty(), CUDA_ERROR_INVALID_CONTEXT);
  std::shared_ptr<Context> context = contexts.find(stack.back());
  require(context != nullptr, CUDA_ERROR_CONTEXT_IS_DESTROYED);
  return context;
}

std::shared_ptr<Context> find_context(CUcontext handle) {
  if (handle == nullptr) return current_context();
  const Contexts& contexts = Driver::get().contexts;
  std::shared_ptr<Context> context = contexts.find(handle);
  require(context != nullptr, contexts.is_primary(handle) ? CUDA_ERROR_CONTEXT_IS_DESTROYED
                                                          : CUDA_ERROR_INVALID_CONTEXT);
  return context;
}

}  // namespace softwarp::cuda

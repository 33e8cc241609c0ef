// The _ptsz and _ptds forms: each is its plain form, with the thread's own stream as the null
// stream.
#include <utility>

#include "cuda/api.h"
#include "cuda/thread_state.h"

namespace {

class PerThreadCall {
 public:
  PerThreadCall() = default;
  PerThreadCall(const PerThreadCall&) = delete;
  PerThreadCall& operator=(const PerThreadCall&) = delete;
  ~PerThreadCall() { flag_ = before_; }

 private:
  bool& flag_ = softwarp::cuda::thread_state().in_per_thread_call;
  bool before_ = std::exchange(flag_, true);
};

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): the lists bring their own
#define ENTRY_POINT(...)
#define PER_THREAD_ENTRY_POINT(symbol, name, version, plain_symbol, parameters, arguments) \
  CUresult symbol parameters {                                                             \
    const PerThreadCall per_thread_call;                                                   \
    return plain_symbol arguments;                                                         \
  }
// NOLINTEND(bugprone-macro-parentheses)
#include "entry_points.def"

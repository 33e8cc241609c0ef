#include "device/helper_threads.h"

#include <csignal>
#include <utility>

#include "check/activity.h"

namespace softwarp::device {
namespace {

// Signals sent to the process are for the program's own threads.
void block_outside_signals() {
  sigset_t signals;
  sigfillset(&signals);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP}) sigdelset(&signals, fault);
  pthread_sigmask(SIG_SETMASK, &signals, nullptr);
}

}  // namespace

HelperThreads::~HelperThreads() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void HelperThreads::run(std::function<void()> job) {
  const std::lock_guard lock(mutex_);
  if (working_ + jobs_.size() >= threads_.size() && threads_.size() < limit_) {
    threads_.emplace_back([this] { serve(); });
  }
  jobs_.push_back(std::move(job));
  changed_.notify_one();
}

void HelperThreads::serve() {
  block_outside_signals();
  const check::Counted own(check::activity.own_threads);
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [this] { return stopping_ || !jobs_.empty(); });
    if (jobs_.empty()) return;
    std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    ++working_;
    lock.unlock();
    {
      const check::Counted work(check::activity.unchecked_work);
      std::exchange(job, nullptr)();
    }
    lock.lock();
    --working_;
  }
}

}  // namespace softwarp::device

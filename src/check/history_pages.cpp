#include "check/history_pages.h"

#include <algorithm>

namespace softwarp::check {

std::unique_ptr<HistoryPage> PagePool::take() {
  std::unique_lock lock(mutex_);
  if (spare_.empty()) {
    lock.unlock();
    return std::make_unique<HistoryPage>();
  }
  std::unique_ptr<HistoryPage> page = std::move(spare_.back());
  spare_.pop_back();
  lock.unlock();
  page->cells = {};
  return page;
}

void PagePool::give_back(std::vector<std::unique_ptr<HistoryPage>> pages) {
  const std::lock_guard lock(mutex_);
  std::ranges::move(pages, std::back_inserter(spare_));
}

HistoryPage& HistoryPages::page_of(u64 address) {
  void* node = &root_;
  for (unsigned level = kLevels; level-- > 0;) {
    const u64 digit = address >> (HistoryPage::kAddressBits + level * kLevelBits);
    std::atomic<void*>& entry = (*static_cast<Table*>(node))[digit & low_bits(kLevelBits)];
    node = entry.load(std::memory_order_acquire);
    if (node == nullptr) node = fill(entry, level == 0);
  }
  return *static_cast<HistoryPage*>(node);
}

// A page is cleared outside the lock, and is merely kept if another worker was quicker.
void* HistoryPages::fill(std::atomic<void*>& entry, bool with_page) {
  std::unique_ptr<HistoryPage> page = with_page ? pool_.take() : nullptr;
  const std::lock_guard lock(mutex_);
  if (with_page) pages_.push_back(std::move(page));
  if (entry == nullptr) {
    entry = with_page ? static_cast<void*>(pages_.back().get())
                      : tables_.emplace_back(std::make_unique<Table>()).get();
  }
  return entry;
}

}  // namespace softwarp::check

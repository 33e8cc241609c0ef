// Seeded choices that are the same with every standard library.
#pragma once

#include <initializer_list>
#include <random>

#include "base/integers.h"

namespace softwarp::test {

class Random {
 public:
  explicit Random(u64 seed) : engine_(seed) {}

  u64 bits() { return engine_(); }
  u32 below(u64 limit) { return static_cast<u32>(bits() % limit); }
  int between(int low, int high) { return low + static_cast<int>(below(high - low + 1)); }
  bool percent(unsigned chance) { return below(100) < chance; }

  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }
  template <class Range>
  auto element_of(const Range& choices) {
    return choices[below(choices.size())];
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace softwarp::test

#include "workload.h"

#include <random>

namespace bench {
namespace {

std::mt19937 engine;

}  // namespace

std::map<std::string, Entry>& workloads() {
  static std::map<std::string, Entry> entries;
  return entries;
}

void restart_random_numbers() { engine.seed(); }

std::vector<float> random_floats(size_t count) {
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(engine() >> 8) * 0x1p-23f - 1;
  return values;
}

std::vector<uint32_t> random_integers(size_t count, uint32_t below) {
  std::vector<uint32_t> values(count);
  for (uint32_t& value : values) value = engine() % below;
  return values;
}

}  // namespace bench

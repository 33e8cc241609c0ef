// A workload is a pair of files in workloads/: its kernels in NAME.cu, and in NAME.cpp a Workload
// with a Registration. The build finds them.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "driver.h"

namespace bench {

// The constructor makes the inputs. Each run starts from them, and gives the same results.
class Workload {
 public:
  virtual ~Workload() = default;

  virtual void launch() = 0;

  // The same job in plain C++, on one thread.
  virtual void run_twin() = 0;

  // Whether the two gave the same results.
  virtual bool agrees() const = 0;
};

struct Entry {
  const char* exercises;
  std::unique_ptr<Workload> (*make)();
};

std::map<std::string, Entry>& workloads();

template <class Kind>
struct Registration {
  Registration(const char* name, const char* exercises) {
    workloads()[name] = {exercises, [] { return std::unique_ptr<Workload>(new Kind); }};
  }
};

// Each call gives new numbers, and the same ones in every run of a workload.
void restart_random_numbers();
std::vector<float> random_floats(size_t count);  // from -1 to 1
std::vector<uint32_t> random_integers(size_t count, uint32_t below);

}  // namespace bench

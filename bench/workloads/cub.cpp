#include <algorithm>
#include <numeric>

#include "library/cub_calls.h"
#include "workload.h"

namespace bench {
namespace {

template <auto kCall, int kCount>
class CubWorkload : public Workload {
 public:
  void launch() override {
    kCall(scratch_.address(), scratch_.bytes(), device_in_.address(), device_out_.address(),
          kCount);
  }

  bool agrees() const override { return device_out_.read() == out_; }

 protected:
  std::vector<uint32_t> in_ = random_integers(kCount, UINT32_MAX);
  std::vector<uint32_t> out_ = std::vector<uint32_t>(kCount);

 private:
  DeviceVector<uint32_t> device_in_{in_}, device_out_{out_};
  DeviceVector<char> scratch_{kCall(0, 0, 0, 0, kCount)};
};

class Sort : public CubWorkload<cub_sort, 1'000'003> {
  void run_twin() override {
    out_ = in_;
    std::ranges::sort(out_);
  }
};

class Scan : public CubWorkload<cub_scan, 8'000'003> {
  void run_twin() override { std::partial_sum(in_.begin(), in_.end(), out_.begin()); }
};

const Registration<Sort> kSort("cub_sort", "CUB's radix sort: large kernels, votes and look-back");
const Registration<Scan> kScan("cub_scan",
                               "CUB's single-pass scan, whose blocks wait for each other");

}  // namespace
}  // namespace bench

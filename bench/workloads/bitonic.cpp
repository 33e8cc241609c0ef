#include <algorithm>

#include "workload.h"

namespace bench {
namespace {

constexpr const char* kPtx =
#include "bitonic.ptx.inc"
    ;

constexpr unsigned kRun = 512;
constexpr unsigned kRuns = 512;

class Bitonic : public Workload {
 public:
  void launch() override {
    module_.launch("bitonic", {kRuns}, {kRun / 2}, device_in_.address(), device_out_.address());
  }

  void run_twin() override {
    out_ = in_;
    for (auto run = out_.begin(); run != out_.end(); run += kRun) std::sort(run, run + kRun);
  }

  bool agrees() const override { return device_out_.read() == out_; }

 private:
  Module module_{kPtx};
  std::vector<uint32_t> in_ = random_integers(kRuns * kRun, UINT32_MAX);
  std::vector<uint32_t> out_ = std::vector<uint32_t>(in_.size());
  DeviceVector<uint32_t> device_in_{in_}, device_out_{out_};
};

const Registration<Bitonic> kRegistration("bitonic",
                                          "many barriers and divergent stores, against std::sort");

}  // namespace
}  // namespace bench

#include <numeric>

#include "workload.h"

namespace bench {
namespace {

constexpr const char* kPtx =
#include "scan.ptx.inc"
    ;

constexpr unsigned kBlock = 1024;
constexpr unsigned kCount = kBlock * kBlock;

class Scan : public Workload {
 public:
  void launch() override {
    module_.launch("scan_blocks", {kBlock}, {kBlock}, device_in_.address(), device_out_.address(),
                   totals_.address());
    module_.launch("scan_blocks", {1}, {kBlock}, totals_.address(), totals_.address(),
                   grand_total_.address());
    module_.launch("add_earlier_blocks", {kBlock}, {kBlock}, device_out_.address(),
                   totals_.address());
  }

  void run_twin() override { std::partial_sum(in_.begin(), in_.end(), out_.begin()); }

  bool agrees() const override { return device_out_.read() == out_; }

 private:
  Module module_{kPtx};
  std::vector<uint32_t> in_ = random_integers(kCount, 1000);
  std::vector<uint32_t> out_ = std::vector<uint32_t>(kCount);
  DeviceVector<uint32_t> device_in_{in_}, device_out_{out_}, totals_{kBlock}, grand_total_{1};
};

const Registration<Scan> kRegistration(
    "scan", "shuffles and barriers, against a twin that does far less work");

}  // namespace
}  // namespace bench

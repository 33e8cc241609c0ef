#include <numeric>

#include "workload.h"

namespace bench {
namespace {

constexpr const char* kPtx =
#include "csr_product.ptx.inc"
    ;

constexpr unsigned kRows = 200000;
constexpr unsigned kLongestRow = 32;
constexpr unsigned kBlock = 128;

std::vector<uint32_t> random_row_starts() {
  std::vector<uint32_t> starts = random_integers(kRows + 1, kLongestRow + 1);
  std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0u);
  return starts;
}

class CsrProduct : public Workload {
 public:
  void launch() override {
    module_.launch("csr_product", {blocks_for(kRows, kBlock)}, {kBlock}, device_starts_.address(),
                   device_columns_.address(), device_values_.address(), device_x_.address(),
                   device_y_.address(), kRows);
  }

  void run_twin() override {
    for (unsigned row = 0; row < kRows; ++row) {
      float sum = 0;
      for (unsigned i = starts_[row]; i < starts_[row + 1]; ++i)
        sum += values_[i] * x_[columns_[i]];
      y_[row] = sum;
    }
  }

  bool agrees() const override { return device_y_.read() == y_; }

 private:
  Module module_{kPtx};
  std::vector<uint32_t> starts_ = random_row_starts();
  std::vector<uint32_t> columns_ = random_integers(starts_.back(), kRows);
  std::vector<float> values_ = random_floats(starts_.back());
  std::vector<float> x_ = random_floats(kRows);
  std::vector<float> y_ = std::vector<float>(kRows);
  DeviceVector<uint32_t> device_starts_{starts_}, device_columns_{columns_};
  DeviceVector<float> device_values_{values_}, device_x_{x_}, device_y_{y_};
};

const Registration<CsrProduct> kRegistration("csr_product",
                                             "gathers, and loops whose length differs by lane");

}  // namespace
}  // namespace bench

#include <algorithm>
#include <bit>

#include "workload.h"

namespace bench {
namespace {

constexpr const char* kPtx =
#include "tensor_gemm.ptx.inc"
    ;

constexpr int kSize = 512;
constexpr unsigned kBlockSide = 64;

// Small integers, so that every sum is exact in any order.
std::vector<float> random_matrix() {
  std::vector<float> matrix;
  for (const uint32_t number : random_integers(size_t{kSize} * kSize, 16))
    matrix.push_back(number + 1.0F);
  return matrix;
}

// Of numbers that are normal, and exact, in both formats.
std::vector<uint16_t> to_halves(const std::vector<float>& floats) {
  std::vector<uint16_t> halves(floats.size());
  std::ranges::transform(floats, halves.begin(), [](float value) {
    return (std::bit_cast<uint32_t>(value) >> 13) - ((127 - 15) << 10);
  });
  return halves;
}

class TensorGemm : public Workload {
 public:
  void launch() override {
    module_.launch("tensor_gemm", {kSize / kBlockSide, kSize / kBlockSide}, {128},
                   device_a_.address(), device_b_.address(), device_c_.address(), kSize);
  }

  void run_twin() override {
    for (size_t row = 0; row < kSize; ++row) {
      float sums[kSize] = {};
      for (size_t k = 0; k < kSize; ++k) {
        const float left = a_[row * kSize + k];
        const float* right = &b_[k * kSize];
        for (size_t column = 0; column < kSize; ++column) sums[column] += left * right[column];
      }
      std::ranges::copy(sums, &c_[row * kSize]);
    }
  }

  bool agrees() const override { return device_c_.read() == c_; }

 private:
  Module module_{kPtx};
  std::vector<float> a_ = random_matrix(), b_ = random_matrix(), c_ = a_;
  DeviceVector<uint16_t> device_a_{to_halves(a_)}, device_b_{to_halves(b_)};
  DeviceVector<float> device_c_{c_};
};

const Registration<TensorGemm> kRegistration("tensor_gemm", "wmma in half precision");

}  // namespace
}  // namespace bench

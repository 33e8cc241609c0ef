#include <algorithm>

#include "workload.h"

namespace bench {
namespace {

constexpr const char* kPtx =
#include "convolution.ptx.inc"
    ;

constexpr int kSize = 700;
constexpr int kRadius = 3;
constexpr unsigned kBlock = 16;

class Convolution : public Workload {
 public:
  void launch() override {
    const unsigned blocks = blocks_for(kSize, kBlock);
    module_.launch("convolution", {blocks, blocks}, {kBlock, kBlock}, device_image_.address(),
                   device_weights_.address(), device_out_.address(), kSize, kRadius);
  }

  void run_twin() override {
    for (int y = 0; y < kSize; ++y) {
      for (int x = 0; x < kSize; ++x) out_[y * kSize + x] = filter(x, y);
    }
  }

  bool agrees() const override { return device_out_.read() == out_; }

 private:
  float filter(int x, int y) const {
    const float* weight = weights_.data();
    float sum = 0;
    for (int dy = -kRadius; dy <= kRadius; ++dy) {
      const float* row = &image_[std::clamp(y + dy, 0, kSize - 1) * kSize];
      for (int dx = -kRadius; dx <= kRadius; ++dx) {
        sum += *weight++ * row[std::clamp(x + dx, 0, kSize - 1)];
      }
    }
    return sum;
  }

  Module module_{kPtx};
  std::vector<float> image_ = random_floats(kSize * kSize);
  std::vector<float> weights_ = random_floats((2 * kRadius + 1) * (2 * kRadius + 1));
  std::vector<float> out_ = std::vector<float>(image_.size());
  DeviceVector<float> device_image_{image_}, device_weights_{weights_}, device_out_{out_};
};

const Registration<Convolution> kRegistration("convolution", "16 x 16 blocks, clamped indices");

}  // namespace
}  // namespace bench

#include "workload.h"

namespace bench {
namespace {

constexpr const char* kPtx =
#include "transpose.ptx.inc"
    ;

constexpr int kSize = 2016;
constexpr int kTile = 32;

class Transpose : public Workload {
 public:
  void launch() override {
    module_.launch("transpose", {kSize / kTile, kSize / kTile}, {kTile, 8}, device_in_.address(),
                   device_out_.address(), kSize);
  }

  void run_twin() override {
    for (int top = 0; top < kSize; top += kTile) {
      for (int left = 0; left < kSize; left += kTile) move_tile(top, left);
    }
  }

  bool agrees() const override { return device_out_.read() == out_; }

 private:
  void move_tile(int top, int left) {
    for (int column = left; column < left + kTile; ++column) {
      for (int row = top; row < top + kTile; ++row) {
        out_[column * kSize + row] = in_[row * kSize + column];
      }
    }
  }

  Module module_{kPtx};
  std::vector<float> in_ = random_floats(kSize * kSize);
  std::vector<float> out_ = std::vector<float>(in_.size());
  DeviceVector<float> device_in_{in_}, device_out_{out_};
};

const Registration<Transpose> kRegistration("transpose", "shared tiles, strided access");

}  // namespace
}  // namespace bench

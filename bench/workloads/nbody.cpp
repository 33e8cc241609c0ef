#include <cmath>

#include "workload.h"

namespace bench {
namespace {

constexpr const char* kPtx =
#include "nbody.ptx.inc"
    ;

constexpr int kBodies = 3072;
constexpr int kBlock = 128;
constexpr float kSoftening = 0.01f;

class NBody : public Workload {
 public:
  void launch() override {
    module_.launch("nbody", {kBodies / kBlock}, {kBlock}, device_bodies_.address(),
                   device_accelerations_.address(), kBodies, kSoftening);
  }

  void run_twin() override {
    for (int i = 0; i < kBodies; ++i) {
      const float* self = &bodies_[4 * i];
      float x = 0, y = 0, z = 0;
      for (int j = 0; j < kBodies; ++j) {
        const float* other = &bodies_[4 * j];
        const float dx = other[0] - self[0], dy = other[1] - self[1], dz = other[2] - self[2];
        const float squared = dx * dx + dy * dy + dz * dz + kSoftening;
        const float pull = other[3] / (squared * std::sqrt(squared));
        x += dx * pull;
        y += dy * pull;
        z += dz * pull;
      }
      accelerations_[4 * i] = x;
      accelerations_[4 * i + 1] = y;
      accelerations_[4 * i + 2] = z;
    }
  }

  bool agrees() const override { return device_accelerations_.read() == accelerations_; }

 private:
  Module module_{kPtx};
  std::vector<float> bodies_ = random_floats(4 * kBodies);
  std::vector<float> accelerations_ = std::vector<float>(bodies_.size());
  DeviceVector<float> device_bodies_{bodies_}, device_accelerations_{accelerations_};
};

const Registration<NBody> kRegistration("nbody",
                                        "arithmetic, square roots, broadcasts from shared memory");

}  // namespace
}  // namespace bench

// Velocity Verlet at constant energy, all on the device.
#pragma once

#include "pairs.h"

namespace lj {

// Energies are per atom.
struct Thermo {
  double temperature;
  double pair_energy;
  double kinetic_energy;
  double pressure;
};

// In the order of System::atoms.
struct Snapshot {
  std::vector<Atom> atoms;
  std::vector<Vector> forces;
};

// What the atoms would do in the next step.
struct Outlook {
  unsigned lost;  // the first atom to fly further than the cutoff, or ~0
  int is_stale;   // some atom will be more than half the skin from where the lists had it
};

class Simulation {
 public:
  // Computes step 0, with its tallies. `system` must outlive this.
  Simulation(const System& system, const ForceField& field, std::unique_ptr<PairKernels> kernels,
             double timestep, double skin);

  void advance(bool wants_tallies);

  // Only after a step with tallies.
  Thermo thermo();

  Snapshot snapshot() const;
  int64_t step() const { return step_; }
  int64_t list_builds() const { return list_builds_; }

 private:
  void rebuild_lists();
  void compute_forces(bool wants_tallies);
  [[noreturn]] void report_lost(int lost) const;

  const System& system_;
  double timestep_;
  double cutoff_;
  double skin_;
  int64_t step_ = 0;
  int64_t list_builds_ = 0;
  bool lists_are_stale_ = false;
  Cells cells_;
  NeighbourLists lists_;
  std::unique_ptr<PairKernels> kernels_;
  Atoms atoms_;
  DeviceArray<double> masses_;
  DeviceArray<double> listed_positions_;
  DeviceArray<float4> forces_;
  DeviceArray<float> tallies_;
  DeviceArray<double3> block_sums_;
  DeviceArray<Outlook> outlook_{1};
};

}  // namespace lj

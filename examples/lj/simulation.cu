#include <cmath>

#include "../common/command_line.h"
#include "simulation.h"

namespace lj {
namespace {

using example::check;

constexpr unsigned kNoAtom = ~0U;

struct Motion {
  AtomsView atoms;
  const float4* forces;
  const double* masses;  // in units of energy over speed squared
  double timestep;
};

// What half a step of its force adds to an atom's velocity.
struct Kick {
  __device__ Kick(const Motion& motion, int atom) {
    const float4 force = motion.forces[atom];
    const double scale = motion.timestep / 2 / motion.masses[motion.atoms.types[atom]];
    along[0] = scale * force.x;
    along[1] = scale * force.y;
    along[2] = scale * force.z;
  }

  double along[3];
};

__global__ void start_step(Motion motion) {
  const int atom = thread_index();
  if (atom >= motion.atoms.count) return;
  const Kick kick(motion, atom);
  for (int axis = 0; axis < 3; ++axis) {
    const double velocity = motion.atoms.velocity(axis, atom) += kick.along[axis];
    motion.atoms.position(axis, atom) += motion.timestep * velocity;
  }
}

// The next move is already known here. Judging it now costs the host one copy a step, and catches
// an atom that is about to be lost while it is still beside the cause.
__global__ void finish_step(Motion motion, bool was_started, const double* listed_positions,
                            double skin, double cutoff, Outlook* outlook) {
  const AtomsView& atoms = motion.atoms;
  const int atom = thread_index();
  if (atom >= atoms.count) return;
  const Kick kick(motion, atom);
  double move_squared = 0;
  double drift_squared = 0;
  for (int axis = 0; axis < 3; ++axis) {
    if (was_started) atoms.velocity(axis, atom) += kick.along[axis];
    const double move = motion.timestep * (atoms.velocity(axis, atom) + kick.along[axis]);
    const double drift =
        atoms.position(axis, atom) + move - listed_positions[axis * atoms.count + atom];
    move_squared += move * move;
    drift_squared += drift * drift;
  }
  if (!(move_squared <= cutoff * cutoff)) atomicMin(&outlook->lost, atoms.origins[atom]);
  if (4 * drift_squared > skin * skin) atomicOr(&outlook->is_stale, 1);
}

__device__ void operator+=(double3& a, double3 b) { a = {a.x + b.x, a.y + b.y, a.z + b.z}; }

// Each block's sums of m v^2, the energy and the virial's trace.
__global__ void sum_tallies(AtomsView atoms, const double* masses, const float* tallies,
                            double3* block_sums) {
  __shared__ double3 sums[kBlock];
  const int atom = thread_index();
  double3 own{};
  if (atom < atoms.count) {
    own.y = tallies[atom];
    for (int axis = 0; axis < 3; ++axis) {
      own.x += masses[atoms.types[atom]] * atoms.velocity(axis, atom) * atoms.velocity(axis, atom);
      own.z += tallies[(1 + axis) * atoms.count + atom];
    }
  }
  sums[threadIdx.x] = own;
  for (unsigned half = kBlock / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
  }
  if (threadIdx.x == 0) block_sums[blockIdx.x] = sums[0];
}

Atoms upload(const System& system) {
  const size_t count = system.atoms.size();
  std::vector<double> positions(3 * count);
  std::vector<double> velocities(3 * count);
  std::vector<int> types(count);
  std::vector<int> origins(count);
  for (size_t i = 0; i < count; ++i) {
    for (int axis = 0; axis < 3; ++axis) {
      positions[axis * count + i] = system.atoms[i].position[axis];
      velocities[axis * count + i] = system.atoms[i].velocity[axis];
    }
    types[i] = system.atoms[i].type;
    origins[i] = static_cast<int>(i);
  }
  Atoms atoms(count);
  atoms.positions.upload(positions.data(), positions.size());
  atoms.velocities.upload(velocities.data(), velocities.size());
  atoms.types.upload(types.data(), count);
  atoms.origins.upload(origins.data(), count);
  return atoms;
}

std::vector<double> scaled_masses(const System& system) {
  std::vector<double> masses = system.masses;
  for (double& mass : masses) mass *= system.units.energy_per_mv2;
  return masses;
}

double distance(const Box& box, const Atom& a, const Atom& b) {
  const auto along = [&](int axis) {
    return std::remainder(a.position[axis] - b.position[axis], box.side(axis));
  };
  return std::hypot(along(0), along(1), along(2));
}

}  // namespace

Simulation::Simulation(const System& system, const ForceField& field,
                       std::unique_ptr<PairKernels> kernels, double timestep, double skin)
    : system_(system),
      timestep_(timestep),
      cutoff_(field.cutoff),
      skin_(skin),
      cells_(system, cutoff_ + skin),
      lists_(system, field, cutoff_ + skin),
      kernels_(std::move(kernels)),
      atoms_(upload(system)),
      masses_(scaled_masses(system)),
      listed_positions_(atoms_.positions.size()),
      forces_(system.atoms.size()),
      tallies_(kTallyRows * system.atoms.size()),
      block_sums_(atoms_.blocks()) {
  rebuild_lists();
  compute_forces(true);
}

void Simulation::advance(bool wants_tallies) {
  ++step_;
  start_step<<<atoms_.blocks(), kBlock>>>(
      {atoms_.view(), forces_.data(), masses_.data(), timestep_});
  if (lists_are_stale_) {
    rebuild_lists();
  } else {
    cells_.follow(atoms_);
  }
  compute_forces(wants_tallies);
}

void Simulation::rebuild_lists() {
  ++list_builds_;
  cells_.sort(atoms_);
  lists_.build(atoms_, cells_);
  check(cudaMemcpy(listed_positions_.data(), atoms_.positions.data(), listed_positions_.bytes(),
                   cudaMemcpyDeviceToDevice));
  const Outlook fresh{kNoAtom, 0};
  outlook_.upload(&fresh, 1);
}

void Simulation::compute_forces(bool wants_tallies) {
  kernels_->launch({atoms_.count(), cells_.site_count(), cells_.sites().positions, lists_.view(),
                    forces_.data(), tallies_.data(), wants_tallies});
  finish_step<<<atoms_.blocks(), kBlock>>>(
      {atoms_.view(), forces_.data(), masses_.data(), timestep_}, step_ > 0,
      listed_positions_.data(), skin_, cutoff_, outlook_.data());
  check(cudaGetLastError());
  const Outlook outlook = value_at(outlook_.data());
  if (outlook.lost != kNoAtom) report_lost(static_cast<int>(outlook.lost));
  lists_are_stale_ = outlook.is_stale != 0;
}

void Simulation::report_lost(int lost) const {
  const std::vector<Atom> atoms = snapshot().atoms;
  const Atom* nearest = nullptr;
  double least = cutoff_;
  for (const Atom& other : atoms) {
    const double apart = distance(system_.box, atoms[lost], other);
    if (&other == &atoms[lost] || apart >= least) continue;
    least = apart;
    nearest = &other;
  }
  std::ostringstream company;
  if (nearest != nullptr) company << ", and atom " << nearest->id << " is " << least << " from it";
  throw example::error("step ", step_, ": atom ", atoms[lost].id,
                       " is lost: it would pass the cutoff in one step", company.str(),
                       ". Atoms overlap, or the timestep is too long");
}

Thermo Simulation::thermo() {
  sum_tallies<<<atoms_.blocks(), kBlock>>>(atoms_.view(), masses_.data(), tallies_.data(),
                                           block_sums_.data());
  check(cudaGetLastError());
  double twice_kinetic = 0;
  double energy = 0;
  double virial = 0;
  for (const double3& sum : block_sums_.download()) {
    twice_kinetic += sum.x;
    energy += sum.y / 2;  // both atoms of a pair counted it
    virial += sum.z / 2;
  }
  const Units& units = system_.units;
  return {
      system_.temperature(twice_kinetic / units.energy_per_mv2), energy / atoms_.count(),
      twice_kinetic / 2 / atoms_.count(),
      (twice_kinetic + virial) / (3 * system_.box.volume()) * units.pressure_per_energy_density};
}

Snapshot Simulation::snapshot() const {
  const size_t count = system_.atoms.size();
  const std::vector<double> positions = atoms_.positions.download();
  const std::vector<double> velocities = atoms_.velocities.download();
  const std::vector<int> origins = atoms_.origins.download();
  const std::vector<float4> forces = forces_.download();
  Snapshot snapshot{system_.atoms, std::vector<Vector>(count)};
  for (size_t i = 0; i < count; ++i) {
    Atom& atom = snapshot.atoms[origins[i]];
    for (int axis = 0; axis < 3; ++axis) {
      atom.position[axis] = positions[axis * count + i];
      atom.velocity[axis] = velocities[axis * count + i];
    }
    snapshot.forces[origins[i]] = {forces[i].x, forces[i].y, forces[i].z};
  }
  return snapshot;
}

}  // namespace lj

// What is simulated: a periodic box of atoms, and the potential between them.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace lj {

constexpr int kMostAtoms = 1 << 24;
constexpr int kMostTypes = 1000;

using Vector = std::array<double, 3>;

// One of LAMMPS's systems of units, with its defaults.
struct Units {
  std::string name;
  double boltzmann;
  double energy_per_mv2;
  double pressure_per_energy_density;
  double timestep;
  double skin;
};

Units units_named(const std::string& name);

struct Box {
  Vector low{};
  Vector high{};

  double side(int axis) const { return high[axis] - low[axis]; }
  double volume() const { return side(0) * side(1) * side(2); }
};

struct Atom {
  int64_t id = 0;
  int type = 0;       // from 0, where files count from 1
  Vector position{};  // unwrapped: it may be in any image of the box
  Vector velocity{};
};

struct Coefficients {
  double epsilon = 0;
  double sigma = 0;
  std::optional<double> cutoff;
};

struct System {
  Units units;
  Box box;
  std::vector<Atom> atoms;                                   // by rising id
  std::vector<double> masses;                                // by type
  std::map<std::pair<int, int>, Coefficients> coefficients;  // the lower type first
  std::vector<std::pair<int, int>> bonds;                    // indices into `atoms`

  int types() const { return static_cast<int>(masses.size()); }

  // `twice_kinetic` is the sum of m v^2. The centre of mass does not count as a degree of freedom.
  double temperature(double twice_kinetic) const;
};

// A face-centred cubic crystal of one type, with `cells` unit cells along each side.
System make_lattice(int cells, double density);

// Fails if a type lacks a mass or coefficients, unless reduced units imply them.
void complete_types(System& system);

// Gives the atoms random velocities with no net momentum.
void set_temperature(System& system, double temperature, uint64_t seed);

enum class Mixing { Geometric, Arithmetic, SixthPower };

struct PairSettings {
  std::optional<double> cutoff;  // for coefficients that have none
  Mixing mixing = Mixing::Geometric;
  bool shift = false;
  Vector special{};  // the weights of pairs that are one, two and three bonds apart
};

// U(r) = repulsion / r^12 - attraction / r^6 - offset, inside the cutoff.
struct Potential {
  double repulsion = 0;
  double attraction = 0;
  double offset = 0;
  double cutoff = 0;
};

// An entry of a list of atoms has, in its top two bits, how many bonds away that atom is, or 0.
constexpr int kBondsShift = 30;
constexpr unsigned kIndexMask = (1U << kBondsShift) - 1;

struct ForceField {
  ForceField(const System& system, const PairSettings& settings);

  int types;
  std::vector<Potential> potentials;  // types by types
  double cutoff = 0;                  // the longest
  std::array<float, 4> weights;       // by an entry's top two bits

  // The atoms whose weight is not 1 for atom i are those from partners_start[i] to the next start.
  std::vector<int> partners_start;
  std::vector<unsigned> partners;
};

}  // namespace lj

#include "system.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "../common/command_line.h"

namespace lj {
namespace {

using example::error;

constexpr double kUsualCutoff = 2.5;
constexpr size_t kMostPartners = 1000;
constexpr size_t kMostPartnersInAll = size_t{1} << 30;

double mixed_distance(Mixing mixing, double a, double b) {
  if (mixing == Mixing::Geometric) return std::sqrt(a * b);
  if (mixing == Mixing::Arithmetic) return (a + b) / 2;
  return std::pow((std::pow(a, 6) + std::pow(b, 6)) / 2, 1.0 / 6);
}

Coefficients mixed(Mixing mixing, const Coefficients& a, const Coefficients& b) {
  Coefficients result{std::sqrt(a.epsilon * b.epsilon), mixed_distance(mixing, a.sigma, b.sigma),
                      mixed_distance(mixing, *a.cutoff, *b.cutoff)};
  if (mixing == Mixing::SixthPower && result.sigma > 0) {
    result.epsilon *= std::pow(a.sigma * b.sigma, 3) / std::pow(result.sigma, 6);
  }
  return result;
}

Coefficients coefficients_of(const System& system, const PairSettings& settings, int a, int b) {
  const auto given = system.coefficients.find(std::minmax(a, b));
  if (given == system.coefficients.end()) {
    return mixed(settings.mixing, coefficients_of(system, settings, a, a),
                 coefficients_of(system, settings, b, b));
  }
  Coefficients result = given->second;
  if (result.cutoff) return result;
  if (!settings.cutoff && system.units.name != "lj") {
    throw error("--cutoff is needed in ", system.units.name, " units");
  }
  result.cutoff = settings.cutoff.value_or(kUsualCutoff);
  return result;
}

Potential potential_of(const Coefficients& given, bool shift) {
  // With no cutoff, atoms that ignore each other can even be in one place.
  if (given.epsilon == 0 || given.sigma == 0) return {};
  const double sigma6 = std::pow(given.sigma, 6);
  Potential result{4 * given.epsilon * sigma6 * sigma6, 4 * given.epsilon * sigma6, 0,
                   *given.cutoff};
  if (result.repulsion < 1e-30 || result.repulsion > 1e30) {
    throw error("epsilon ", given.epsilon, " with sigma ", given.sigma,
                " is beyond single precision");
  }
  const double cutoff6 = std::pow(result.cutoff, 6);
  if (shift) result.offset = (result.repulsion / cutoff6 - result.attraction) / cutoff6;
  return result;
}

// Searches outwards from each atom, so that in a ring the shortest path counts.
void find_partners(const System& system, ForceField& field) {
  const int atoms = static_cast<int>(system.atoms.size());
  std::vector<std::vector<int>> bonded(atoms);
  for (const auto& [a, b] : system.bonds) {
    bonded[a].push_back(b);
    bonded[b].push_back(a);
  }
  std::vector<int> last_seen_from(atoms, -1);
  std::vector<std::pair<int, unsigned>> reached;
  for (int atom = 0; atom < atoms; ++atom) {
    field.partners_start.push_back(static_cast<int>(field.partners.size()));
    reached = {{atom, 0}};
    last_seen_from[atom] = atom;
    for (size_t next = 0; next < reached.size() && reached[next].second < 3; ++next) {
      const unsigned bonds = reached[next].second + 1;
      for (const int other : bonded[reached[next].first]) {
        if (std::exchange(last_seen_from[other], atom) == atom) continue;
        reached.emplace_back(other, bonds);
        if (field.weights[bonds] != 1) field.partners.push_back(bonds << kBondsShift | other);
      }
      if (reached.size() > kMostPartners + 1) {
        throw error("atom ", system.atoms[atom].id, " has more than ", kMostPartners,
                    " others within three bonds");
      }
    }
    if (field.partners.size() > kMostPartnersInAll) throw error("too many bonded pairs");
  }
  field.partners_start.push_back(static_cast<int>(field.partners.size()));
}

}  // namespace

Units units_named(const std::string& name) {
  if (name == "lj") return {name, 1, 1, 1, 0.005, 0.3};
  if (name == "real") return {name, 0.0019872067, 48.88821291 * 48.88821291, 68568.415, 1, 2};
  if (name == "metal") return {name, 8.617343e-5, 1.0364269e-4, 1.6021765e6, 0.001, 2};
  throw error("units '", name, "' are not supported, only lj, real and metal");
}

double System::temperature(double twice_kinetic) const {
  const double freedoms = 3.0 * static_cast<double>(atoms.size() - 1);
  return freedoms == 0 ? 0 : twice_kinetic * units.energy_per_mv2 / (freedoms * units.boltzmann);
}

System make_lattice(int cells, double density) {
  constexpr std::array<Vector, 4> kBasis{{{0, 0, 0}, {0.5, 0.5, 0}, {0.5, 0, 0.5}, {0, 0.5, 0.5}}};
  const double spacing = std::cbrt(kBasis.size() / density);
  System system;
  system.units = units_named("lj");
  system.box.high.fill(cells * spacing);
  system.masses.resize(1);
  for (int cell = 0; cell < cells * cells * cells; ++cell) {
    const std::array<int, 3> corner{cell % cells, cell / cells % cells, cell / cells / cells};
    for (const Vector& offset : kBasis) {
      Atom& atom = system.atoms.emplace_back();
      atom.id = static_cast<int64_t>(system.atoms.size());
      for (int axis = 0; axis < 3; ++axis) {
        atom.position[axis] = (corner[axis] + offset[axis]) * spacing;
      }
    }
  }
  return system;
}

void complete_types(System& system) {
  if (system.types() == 1 && system.units.name == "lj") {
    if (system.masses[0] == 0) system.masses[0] = 1;
    system.coefficients.try_emplace({0, 0}, Coefficients{1, 1, std::nullopt});
  }
  for (int type = 0; type < system.types(); ++type) {
    if (system.masses[type] == 0) {
      throw error("type ", type + 1, " has no mass: give a Masses section, or --mass");
    }
    if (system.coefficients.count({type, type}) == 0) {
      throw error("type ", type + 1,
                  " has no coefficients: give a Pair Coeffs section, or --pair-coeff");
    }
  }
}

void set_temperature(System& system, double temperature, uint64_t seed) {
  std::mt19937_64 random(seed);
  std::normal_distribution<double> normal;
  Vector momentum{};
  double total_mass = 0;
  for (Atom& atom : system.atoms) {
    const double mass = system.masses[atom.type];
    total_mass += mass;
    for (int axis = 0; axis < 3; ++axis) {
      atom.velocity[axis] = normal(random) / std::sqrt(mass);
      momentum[axis] += mass * atom.velocity[axis];
    }
  }
  double twice_kinetic = 0;
  for (Atom& atom : system.atoms) {
    for (int axis = 0; axis < 3; ++axis) {
      atom.velocity[axis] -= momentum[axis] / total_mass;
      twice_kinetic += system.masses[atom.type] * atom.velocity[axis] * atom.velocity[axis];
    }
  }
  const double drawn = system.temperature(twice_kinetic);
  const double scale = drawn > 0 ? std::sqrt(temperature / drawn) : 0;
  for (Atom& atom : system.atoms) {
    for (double& component : atom.velocity) component *= scale;
  }
}

ForceField::ForceField(const System& system, const PairSettings& settings)
    : types(system.types()), weights{1} {
  std::copy(settings.special.begin(), settings.special.end(), weights.begin() + 1);
  for (int a = 0; a < types; ++a) {
    for (int b = 0; b < types; ++b) {
      const Coefficients coefficients = coefficients_of(system, settings, a, b);
      potentials.push_back(potential_of(coefficients, settings.shift));
      cutoff = std::max(cutoff, *coefficients.cutoff);
    }
  }
  if (!system.bonds.empty()) find_partners(system, *this);
}

}  // namespace lj

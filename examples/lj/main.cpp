// Lennard-Jones molecular dynamics. See README.md.
#include <algorithm>
#include <chrono>
#include <cinttypes>
#include <cmath>
#include <numeric>

#include "../common/command_line.h"
#include "../common/lists.h"
#include "../common/output_file.h"
#include "data_file.h"
#include "simulation.h"

namespace lj {
namespace {

using example::error;

constexpr const char* kUsage = R"(usage: lj FILE.data [OPTIONS]
       lj --lattice N [OPTIONS]

Lennard-Jones molecular dynamics at constant energy, from a LAMMPS data file or an fcc crystal.

  --lattice N         N x N x N unit cells, with 4 atoms each
  --density D         of the lattice (0.8442)
  --units NAME        of the file: lj, real or metal (as its title says, or lj)
  --atom-style NAME   of the file: atomic, charge, bond, angle, molecular or full
  --temperature T     draw new velocities (1.44 for a lattice)
  --seed N            for those velocities (1)

  --mass TYPE,M       in place of the file's; may be repeated, and * is every type
  --pair-coeff TYPE,TYPE,EPSILON,SIGMA[,CUTOFF]   likewise
  --cutoff R          where coefficients have none (2.5 in lj units)
  --mix RULE          geometric (the default), arithmetic or sixthpower
  --shift             make the energy 0 at the cutoff
  --special A,B,C     the weights of pairs 1, 2 and 3 bonds apart (0,0,0)
  --kernels FILE      take the pair kernels from this PTX module

  --steps N           (100)
  --timestep DT       (0.005 in lj units, 1 in real, 0.001 in metal)
  --skin R            how far neighbour lists reach past the cutoff (0.3 in lj units, or 2)
  --thermo N          print every N steps, as well as at the first and the last
  --dump FILE         write a trajectory, as a LAMMPS text dump
  --dump-every N      add a frame every N steps, as well as at the first and the last
)";

constexpr double kLargestValue = 1e9;
constexpr double kShortestCutoff = 1e-3;
constexpr int kLargestLattice = 161;
static_assert(4 * kLargestLattice * kLargestLattice * kLargestLattice <= kMostAtoms);

struct Settings {
  std::string data_file;
  int lattice = 0;
  std::optional<double> density;
  std::string units;
  std::string atom_style;
  std::optional<double> temperature;
  uint64_t seed = 1;
  std::vector<std::string> masses;
  std::vector<std::string> coefficients;
  PairSettings pair;
  std::string kernels;
  int64_t steps = 100;
  std::optional<double> timestep;
  std::optional<double> skin;
  int64_t thermo_every = 0;
  std::string dump;
  int64_t dump_every = 0;
};

example::Option real_option(const char* name, std::optional<double>& target, double least) {
  return {name, true, [=, &target](const char* value) {
            example::number_option(name, target.emplace(), least, kLargestValue).set(value);
          }};
}

Mixing mixing_named(std::string_view name) {
  if (name == "geometric") return Mixing::Geometric;
  if (name == "arithmetic") return Mixing::Arithmetic;
  if (name == "sixthpower") return Mixing::SixthPower;
  throw error("--mix takes geometric, arithmetic or sixthpower, not '", name, "'");
}

// An option's value that is numbers with commas between them. The text must outlive this.
class Fields {
 public:
  Fields(const std::string& text, size_t least, size_t most, const char* form)
      : complaint_(form + (", not '" + text + "'")), fields_(example::split(text, ',')) {
    if (size() < least || size() > most) throw error(complaint_);
  }

  size_t size() const { return fields_.size(); }

  template <class T>
  T number(size_t index, T least, T most) const {
    const std::optional<T> value = example::to_number<T>(fields_[index]);
    if (value && *value >= least && *value <= most) return *value;
    throw error(complaint_);
  }

  // One type, or all for `*`.
  std::vector<int> types(size_t index, int count) const {
    if (fields_[index] != "*") return {number(index, 1, count) - 1};
    std::vector<int> all(count);
    std::iota(all.begin(), all.end(), 0);
    return all;
  }

 private:
  std::string complaint_;
  std::vector<std::string_view> fields_;
};

Vector special_weights(const std::string& text) {
  const Fields fields(text, 3, 3, "--special takes three weights from 0 to 1, such as 0,0,0.5");
  return {fields.number(0, 0.0, 1.0), fields.number(1, 0.0, 1.0), fields.number(2, 0.0, 1.0)};
}

void set_mass(System& system, const std::string& text) {
  const Fields fields(text, 2, 2,
                      "--mass takes one of the types and a positive mass, such as 1,39.9");
  for (const int type : fields.types(0, system.types())) {
    system.masses[type] = fields.number(1, 1e-9, kLargestValue);
  }
}

void set_coefficients(System& system, const std::string& text) {
  const Fields fields(text, 4, 5,
                      "--pair-coeff takes two of the types, epsilon, sigma and perhaps a cutoff");
  Coefficients given{fields.number(2, 0.0, kLargestValue), fields.number(3, 0.0, kLargestValue),
                     std::nullopt};
  if (fields.size() == 5) given.cutoff = fields.number(4, kShortestCutoff, kLargestValue);
  for (const int a : fields.types(0, system.types())) {
    for (const int b : fields.types(1, system.types()))
      system.coefficients[std::minmax(a, b)] = given;
  }
}

Settings parse_settings(int argc, char** argv) {
  using example::number_option;
  using example::text_option;
  Settings s;
  const std::vector<std::string> files = example::parse_command_line(
      argc, argv, kUsage,
      {number_option("lattice", s.lattice, 1, kLargestLattice),
       real_option("density", s.density, 1e-9),
       text_option("units", s.units),
       text_option("atom-style", s.atom_style),
       real_option("temperature", s.temperature, 0),
       number_option("seed", s.seed, 0, UINT64_MAX),
       {"mass", true, [&](const char* value) { s.masses.emplace_back(value); }},
       {"pair-coeff", true, [&](const char* value) { s.coefficients.emplace_back(value); }},
       real_option("cutoff", s.pair.cutoff, kShortestCutoff),
       {"mix", true, [&](const char* value) { s.pair.mixing = mixing_named(value); }},
       example::flag("shift", s.pair.shift),
       {"special", true, [&](const char* value) { s.pair.special = special_weights(value); }},
       text_option("kernels", s.kernels),
       number_option("steps", s.steps, 0, INT64_MAX),
       real_option("timestep", s.timestep, 1e-12),
       real_option("skin", s.skin, 0),
       number_option("thermo", s.thermo_every, 0, INT64_MAX),
       text_option("dump", s.dump),
       number_option("dump-every", s.dump_every, 0, INT64_MAX)});
  if (files.size() != (s.lattice > 0 ? 0 : 1)) {
    throw error("give either one data file or --lattice; see --help");
  }
  if (s.dump.empty() && s.dump_every > 0) throw error("--dump-every needs --dump");
  if (s.lattice > 0) {
    if (!s.units.empty() || !s.atom_style.empty()) {
      throw error("--units and --atom-style are for a data file");
    }
    s.temperature = s.temperature.value_or(1.44);
    return s;
  }
  s.data_file = files[0];
  if (s.density) throw error("--density is for --lattice");
  if (std::error_code missing; std::filesystem::equivalent(s.data_file, s.dump, missing)) {
    throw error("--dump would replace the data file");
  }
  return s;
}

System load_system(const Settings& settings) {
  if (settings.lattice > 0)
    return make_lattice(settings.lattice, settings.density.value_or(0.8442));
  DataFile file = read_data_file(settings.data_file, settings.atom_style, settings.units);
  std::string ignored;
  for (const std::string& name : file.ignored) ignored += (ignored.empty() ? "" : ", ") + name;
  if (!ignored.empty()) {
    std::fprintf(stderr, "lj: warning: only Lennard-Jones forces act; ignoring %s\n",
                 ignored.c_str());
  }
  return std::move(file.system);
}

void print_thermo(int64_t step, const Thermo& thermo) {
  // E_mol is the energy of bonds and angles, which exert no force here.
  std::printf("%10" PRId64 " %14.8g %14.8g %14.8g %14.8g %14.8g\n", step, thermo.temperature,
              thermo.pair_energy, 0.0, thermo.pair_energy + thermo.kinetic_energy, thermo.pressure);
  std::fflush(stdout);
}

void write_frame(std::ostream& out, const Box& box, int64_t step, const Snapshot& snapshot) {
  out << "ITEM: TIMESTEP\n" << step << "\nITEM: NUMBER OF ATOMS\n" << snapshot.atoms.size();
  out.precision(17);
  out << "\nITEM: BOX BOUNDS pp pp pp\n";
  for (int axis = 0; axis < 3; ++axis) out << box.low[axis] << ' ' << box.high[axis] << '\n';
  out.precision(9);
  out << "ITEM: ATOMS id type x y z ix iy iz vx vy vz fx fy fz\n";
  for (size_t i = 0; i < snapshot.atoms.size(); ++i) {
    const Atom& atom = snapshot.atoms[i];
    out << atom.id << ' ' << atom.type + 1;
    Vector images;
    for (int axis = 0; axis < 3; ++axis) {
      images[axis] = std::floor((atom.position[axis] - box.low[axis]) / box.side(axis));
      out << ' ' << atom.position[axis] - images[axis] * box.side(axis);
    }
    for (const double image : images) out << ' ' << static_cast<int64_t>(image);
    for (const double component : atom.velocity) out << ' ' << component;
    for (const double component : snapshot.forces[i]) out << ' ' << component;
    out << '\n';
  }
}

void run(const Settings& settings) {
  System system = load_system(settings);
  for (const std::string& text : settings.masses) set_mass(system, text);
  for (const std::string& text : settings.coefficients) set_coefficients(system, text);
  complete_types(system);
  if (settings.temperature) set_temperature(system, *settings.temperature, settings.seed);
  const ForceField field(system, settings.pair);
  std::optional<example::OutputFile> dump;
  if (!settings.dump.empty()) dump.emplace(settings.dump);
  Simulation simulation(
      system, field,
      settings.kernels.empty() ? own_kernels(field) : module_kernels(field, settings.kernels),
      settings.timestep.value_or(system.units.timestep), settings.skin.value_or(system.units.skin));

  const auto is_due = [&](int64_t step, int64_t every) {
    return step == 0 || step == settings.steps || (every > 0 && step % every == 0);
  };
  const auto report = [&] {
    const int64_t step = simulation.step();
    if (is_due(step, settings.thermo_every)) print_thermo(step, simulation.thermo());
    if (dump && is_due(step, settings.dump_every)) {
      write_frame(dump->stream(), system.box, step, simulation.snapshot());
      if (!dump->stream()) throw error("cannot write ", settings.dump);
    }
  };
  std::printf("atoms %zu, types %d, bonds %zu, units %s, cutoff %g\n", system.atoms.size(),
              system.types(), system.bonds.size(), system.units.name.c_str(), field.cutoff);
  std::printf("%10s %14s %14s %14s %14s %14s\n", "Step", "Temp", "E_pair", "E_mol", "TotEng",
              "Press");
  report();
  const auto start = std::chrono::steady_clock::now();
  while (simulation.step() < settings.steps) {
    simulation.advance(is_due(simulation.step() + 1, settings.thermo_every));
    report();
  }
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  if (dump) dump->commit();
  // In LAMMPS's words, by which readers of its logs find the table's end.
  std::printf("Loop time of %g on 1 procs for %" PRId64 " steps with %zu atoms\n", seconds.count(),
              settings.steps, system.atoms.size());
  std::printf("Neighbor list builds = %" PRId64 "\n", simulation.list_builds() - 1);
}

}  // namespace
}  // namespace lj

int main(int argc, char** argv) {
  return example::report_errors("lj", [&] { lj::run(lj::parse_settings(argc, argv)); });
}

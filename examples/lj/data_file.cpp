#include "data_file.h"

#include <algorithm>
#include <cctype>
#include <limits>

#include "atoms_section.h"

namespace lj {
namespace {

constexpr std::array<const char*, 3> kBoundsNames{"xlo xhi", "ylo yhi", "zlo zhi"};

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

class Parser : public LineReader {
 public:
  Parser(const std::string& path, std::string atom_style)
      : LineReader(path, '#'), atom_style_(std::move(atom_style)) {}

  DataFile parse(const std::string& units) {
    if (!next_line()) fail("the file is empty");
    system_.units = units.empty() ? units_in_title() : units_named(units);
    while (next_line_with_words() && find_section() == nullptr) read_header_line();
    check_header();
    while (!words().empty()) read_section();
    check_sections();
    return {std::move(system_), std::move(ignored_)};
  }

 private:
  struct Section {
    std::string_view name;
    const char* count;  // the header's name for its number of lines
    void (Parser::*read_row)();
  };

  const Section* find_section() const {
    static const std::vector<Section> kSections{
        {"Atoms", "atoms", &Parser::read_atom},
        {"Velocities", "atoms", &Parser::read_velocity},
        {"Masses", "atom types", &Parser::read_mass},
        {"Pair Coeffs", "atom types", &Parser::read_own_coefficients},
        {"PairIJ Coeffs", "pairs of types", &Parser::read_pair_coefficients},
        {"Bonds", "bonds", &Parser::read_bond},
        {"Atom Type Labels", "atom types", &Parser::read_label},
        {"Bond Type Labels", "bond types", nullptr},
        {"Angle Type Labels", "angle types", nullptr},
        {"Dihedral Type Labels", "dihedral types", nullptr},
        {"Improper Type Labels", "improper types", nullptr},
        {"Bond Coeffs", "bond types", nullptr},
        {"Angle Coeffs", "angle types", nullptr},
        {"Dihedral Coeffs", "dihedral types", nullptr},
        {"Improper Coeffs", "improper types", nullptr},
        {"Angles", "angles", nullptr},
        {"Dihedrals", "dihedrals", nullptr},
        {"Impropers", "impropers", nullptr}};
    if (!starts_with_letter()) return nullptr;
    const std::string name = phrase();
    for (const Section& section : kSections) {
      if (section.name == name) return &section;
    }
    return nullptr;
  }

  bool starts_with_letter() const { return std::isalpha(static_cast<uint8_t>(words()[0][0])) != 0; }

  // write_data ends the title with "units = lj".
  Units units_in_title() const {
    for (const Words& title : {words(), comment()}) {
      for (size_t i = 0; i + 2 < title.size(); ++i) {
        if (title[i] != "units" || title[i + 1] != "=") continue;
        try {
          return units_named(std::string(title[i + 2]));
        } catch (const std::runtime_error& failure) {
          fail(failure.what());
        }
      }
    }
    return units_named("lj");
  }

  void read_header_line() {
    const std::string name = phrase(1);
    if (is_among(name, {"atoms", "atom types"})) {
      counts_[name] =
          integer(0, "the number of " + name, 1, name == "atoms" ? kMostAtoms : kMostTypes);
    } else if (is_among(name, {"bonds", "angles", "dihedrals", "impropers", "bond types",
                               "angle types", "dihedral types", "improper types"})) {
      counts_[name] = integer(0, "the number of " + name, 0, std::numeric_limits<int>::max());
    } else if (is_among(name, {"ellipsoids", "lines", "triangles", "bodies", "crossterms"})) {
      if (words()[0] != "0") fail(name, " are not supported");
    } else if (is_among(phrase(3), {"xy xz yz", "avec", "bvec", "cvec", "abc origin"})) {
      if (phrase(3) != "xy xz yz" || real(0) != 0 || real(1) != 0 || real(2) != 0) {
        fail("triclinic boxes are not supported");
      }
    } else if (words().size() != 5 || words()[1] != "extra") {
      read_bounds();
    }
  }

  void read_bounds() {
    const auto axis =
        std::find(kBoundsNames.begin(), kBoundsNames.end(), phrase(2)) - kBoundsNames.begin();
    if (axis == 3) {
      fail("'", phrase(),
           "' is not a header line or a supported section; only the first line is a title");
    }
    Box& box = system_.box;
    box.low[axis] = real(0);
    box.high[axis] = real(1);
    if (box.side(axis) <= 0) fail("the box's upper bound must be above its lower one");
    if (std::abs(box.low[axis]) / box.side(axis) > kFarthestImage) {
      fail("the box is too far from the origin");
    }
  }

  void check_header() {
    for (const char* name : {"atoms", "atom types"}) {
      if (counts_[name] == 0) fail("the header, below its title line, has no 'N ", name, "'");
    }
    for (int axis = 0; axis < 3; ++axis) {
      if (system_.box.side(axis) == 0) fail("the header has no '", kBoundsNames[axis], "'");
    }
    types_.count = static_cast<int>(counts_["atom types"]);
    system_.masses.resize(types_.count);
    counts_["pairs of types"] = types_.count * (types_.count + 1) / 2;
  }

  void read_section() {
    const Section* section = find_section();
    if (section == nullptr) fail("the section '", phrase(), "' is not supported");
    const std::string_view name = section->name;
    const int64_t rows = counts_[section->count];
    if (!sections_.insert(name).second) fail("a second ", name, " section");
    if (is_among(name, {"Velocities", "Bonds"}) && system_.atoms.empty()) {
      fail(name, " must come after Atoms");
    }
    if (name == "Atoms") start_atoms();
    if (is_among(name, {"Pair Coeffs", "PairIJ Coeffs"})) check_pair_style();
    if (rows > 0 && section->read_row == nullptr && name.find("Labels") == name.npos) {
      ignored_.emplace(name);
    }
    for (int64_t row = 0; row < rows; ++row) {
      if (!next_line_with_words() || find_section() != nullptr) {
        fail(name, " ends after ", row, " lines, but there are ", rows, " ", section->count);
      }
      if (section->read_row != nullptr) (this->*section->read_row)();
    }
    if (next_line_with_words() && !starts_with_letter()) {
      fail(name, " has more lines than the ", rows, " ", section->count);
    }
    if (name == "Atoms") finish_atoms();
  }

  void check_sections() {
    if (system_.atoms.empty()) fail("there is no Atoms section");
    if (counts_["bonds"] > 0 && system_.bonds.empty()) fail("there is no Bonds section");
  }

  // The comment on a heading names a style if it is one word. Longer ones are mostly prose.
  std::string_view style_hint() const {
    if (comment().empty()) return {};
    const std::string_view first = comment()[0];
    const bool is_style = comment().size() == 1 || AtomStyle::named(first) || first == "hybrid" ||
                          first.find('/') != first.npos;
    return is_style ? first : "";
  }

  void check_pair_style() const {
    if (!system_.coefficients.empty()) fail("there are both Pair Coeffs and PairIJ Coeffs");
    if (!is_among(style_hint(), {"", "lj/cut", "lj/cut/gpu", "lj/cut/intel", "lj/cut/kk",
                                 "lj/cut/omp", "lj/cut/opt"})) {
      fail("pair style '", style_hint(), "' is not supported, only lj/cut");
    }
  }

  void expect_columns(size_t one, size_t other, const char* layout) const {
    if (words().size() == one || words().size() == other) return;
    fail("expected '", layout, "', but the line has ", words().size(), " columns");
  }

  int type(size_t column) const { return types_.read(*this, column); }

  int atom_index(size_t column) const {
    const int64_t id = read_atom_id(*this, column);
    const auto found =
        std::lower_bound(system_.atoms.begin(), system_.atoms.end(), id,
                         [](const Atom& atom, int64_t key) { return atom.id < key; });
    if (found == system_.atoms.end() || found->id != id) fail("there is no atom ", id);
    return static_cast<int>(found - system_.atoms.begin());
  }

  void start_atoms() {
    atoms_.emplace(*this, types_, system_.box, atom_style_.empty() ? style_hint() : atom_style_,
                   counts_["bond types"] > 0);
  }

  void read_atom() { atoms_->read_line(); }

  void finish_atoms() {
    system_.atoms = atoms_->finish();
    if (atoms_->has_charges()) ignored_.emplace("charges");
    has_velocity_.resize(system_.atoms.size());
  }

  void read_velocity() {
    expect_columns(4, 4, "id vx vy vz");
    const int index = atom_index(0);
    if (has_velocity_[index]) fail("a second velocity for atom ", words()[0]);
    has_velocity_[index] = true;
    system_.atoms[index].velocity = {real(1), real(2), real(3)};
  }

  void read_mass() {
    expect_columns(2, 2, "type mass");
    double& mass = system_.masses[type(0)];
    if (mass != 0) fail("a second mass for type ", words()[0]);
    mass = real(1);
    if (mass <= 0) fail("a mass must be positive");
  }

  void read_label() {
    expect_columns(2, 2, "type label");
    if (example::to_number<int>(words()[1])) fail("a label cannot be a number");
    if (!types_.labels.emplace(words()[1], type(0)).second)
      fail("a second label '", words()[1], "'");
  }

  void read_own_coefficients() {
    expect_columns(3, 4, "type epsilon sigma [cutoff]");
    add_coefficients(type(0), type(0), 1);
  }

  void read_pair_coefficients() {
    expect_columns(4, 5, "type type epsilon sigma [cutoff]");
    add_coefficients(type(0), type(1), 2);
  }

  void add_coefficients(int a, int b, size_t column) {
    Coefficients given{real(column), real(column + 1), std::nullopt};
    if (words().size() > column + 2) given.cutoff = real(column + 2);
    if (given.epsilon < 0 || given.sigma < 0) fail("epsilon and sigma cannot be negative");
    if (given.cutoff && *given.cutoff <= 0) fail("a cutoff must be positive");
    if (!system_.coefficients.emplace(std::minmax(a, b), given).second) {
      fail("types ", a + 1, " and ", b + 1, " have coefficients already");
    }
  }

  void read_bond() {
    expect_columns(4, 4, "id type atom atom");
    const auto [a, b] = system_.bonds.emplace_back(atom_index(2), atom_index(3));
    if (a == b) fail("atom ", words()[2], " is bonded to itself");
  }

  System system_;
  std::set<std::string> ignored_;
  std::map<std::string, int64_t> counts_;
  std::set<std::string_view> sections_;
  TypeNames types_;
  std::string atom_style_;
  std::optional<AtomsSection> atoms_;
  std::vector<bool> has_velocity_;
};

}  // namespace

DataFile read_data_file(const std::string& path, const std::string& atom_style,
                        const std::string& units) {
  return Parser(path, atom_style).parse(units);
}

}  // namespace lj

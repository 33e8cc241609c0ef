// The Atoms section of a data file, whose columns depend on a style that the file need not name.
#pragma once

#include <algorithm>

#include "../common/line_reader.h"
#include "system.h"

namespace lj {

using example::LineReader;

constexpr int64_t kFarthestImage = 1'000'000;

inline int64_t read_atom_id(const LineReader& reader, size_t column) {
  return reader.integer(column, "an atom's id", 1, INT64_MAX);
}

// A file gives a type by its number or its label.
struct TypeNames {
  int count = 0;
  std::map<std::string, int, std::less<>> labels;

  std::optional<int> find(std::string_view word) const {
    if (const auto label = labels.find(word); label != labels.end()) return label->second;
    const int number = example::to_number<int>(word).value_or(0);
    return number >= 1 && number <= count ? std::optional(number - 1) : std::nullopt;
  }

  int read(const LineReader& reader, size_t column) const {
    if (const std::optional<int> found = find(reader.words()[column])) return *found;
    reader.fail("'", reader.words()[column], "' is not an atom type from 1 to ", count);
  }
};

// A line is: id, [molecule], type, [charge], x, y, z, and perhaps three image flags.
struct AtomStyle {
  bool has_molecule = false;
  bool has_charge = false;

  static std::optional<AtomStyle> named(std::string_view name) {
    name = name.substr(0, name.find("/kk"));
    if (name == "atomic") return AtomStyle{};
    if (name == "charge") return AtomStyle{false, true};
    if (name == "bond" || name == "angle" || name == "molecular") return AtomStyle{true, false};
    if (name == "full") return AtomStyle{true, true};
    return std::nullopt;
  }

  size_t type_column() const { return has_molecule ? 2 : 1; }
  size_t x_column() const { return type_column() + (has_charge ? 2 : 1); }
};

class AtomsSection {
 public:
  // An empty `style` is worked out from the lines.
  AtomsSection(const LineReader& reader, const TypeNames& types, const Box& box,
               std::string_view style, bool has_bond_types)
      : reader_(reader),
        types_(types),
        box_(box),
        style_name_(style),
        style_(AtomStyle::named(style)),
        has_bond_types_(has_bond_types) {
    if (style_ || style.empty()) return;
    reader.fail("atom style '", style,
                "' is not supported, only atomic, charge, bond, angle, molecular and full");
  }

  void read_line() {
    const LineReader::Words& words = reader_.words();
    if (entries_.empty()) settle_columns(words.size());
    if (words.size() != columns_) {
      reader_.fail("the line has ", words.size(), " columns, but the first atom's has ", columns_);
    }
    Entry& entry = entries_.emplace_back();
    entry.line = reader_.line();
    entry.atom.id = read_atom_id(reader_, 0);
    if (style_) {
      entry.atom.type = types_.read(reader_, style_->type_column());
      if (style_->has_molecule) reader_.integer(1, "a molecule's id", 0, INT64_MAX);
      entry.has_charge = style_->has_charge && reader_.real(x_column_ - 1) != 0;
    } else {
      entry.type_if_charge = types_.find(words[1]);
      entry.type_if_molecular = types_.find(words[2]);
      entry.has_charge = entry.type_if_molecular || reader_.real(2) != 0;
    }
    for (int axis = 0; axis < 3; ++axis) entry.atom.position[axis] = unwrapped_coordinate(axis);
  }

  // By rising id.
  std::vector<Atom> finish() {
    if (!style_) settle_types();
    std::stable_sort(entries_.begin(), entries_.end(),
                     [](const Entry& a, const Entry& b) { return a.atom.id < b.atom.id; });
    std::vector<Atom> atoms;
    atoms.reserve(entries_.size());
    for (const Entry& entry : entries_) {
      if (!atoms.empty() && atoms.back().id == entry.atom.id) {
        reader_.fail_at(entry.line, "a second atom with id ", entry.atom.id);
      }
      atoms.push_back(entry.atom);
    }
    return atoms;
  }

  // Only after `finish`.
  bool has_charges() const {
    return style_->has_charge && std::any_of(entries_.begin(), entries_.end(),
                                             [](const Entry& entry) { return entry.has_charge; });
  }

 private:
  struct Entry {
    Atom atom;
    size_t line = 0;
    bool has_charge = false;
    std::optional<int> type_if_charge;
    std::optional<int> type_if_molecular;
  };

  // Six columns can be of style charge or molecular. That stays open until all lines are read.
  void settle_columns(size_t columns) {
    const size_t without_images = columns >= 8 ? columns - 3 : columns;
    if (without_images < 5 || without_images > 7) {
      reader_.fail("no supported atom style has ", columns, " columns");
    }
    columns_ = columns;
    x_column_ = without_images - 3;
    if (style_ && style_->x_column() != x_column_) {
      reader_.fail("atom style ", style_name_, " has ", style_->x_column() + 3, " or ",
                   style_->x_column() + 6, " columns, not ", columns);
    }
    if (style_) return;
    if (without_images == 5) style_ = AtomStyle::named("atomic");
    if (without_images == 6 && has_bond_types_) style_ = AtomStyle::named("molecular");
    if (without_images == 7) style_ = AtomStyle::named("full");
  }

  // The type is in whichever of the two columns has one on every line.
  void settle_types() {
    bool may_be_charge = true;
    bool may_be_molecular = true;
    for (const Entry& entry : entries_) {
      may_be_charge = may_be_charge && entry.type_if_charge;
      may_be_molecular = may_be_molecular && entry.type_if_molecular;
      if (!may_be_charge && !may_be_molecular) {
        reader_.fail_at(entry.line, "there is no atom type from 1 to ", types_.count);
      }
    }
    for (Entry& entry : entries_) {
      if (may_be_charge && may_be_molecular && entry.type_if_charge != entry.type_if_molecular) {
        reader_.fail_at(entry.line,
                        "the atom style could be charge or molecular: say which with "
                        "--atom-style, or with a heading such as 'Atoms # charge'");
      }
      entry.atom.type = may_be_molecular ? *entry.type_if_molecular : *entry.type_if_charge;
    }
    style_ = AtomStyle::named(may_be_molecular ? "molecular" : "charge");
  }

  double unwrapped_coordinate(int axis) const {
    const double coordinate = reader_.real(x_column_ + axis);
    if (std::abs(coordinate - box_.low[axis]) / box_.side(axis) > kFarthestImage) {
      reader_.fail("the atom is too far outside the box");
    }
    if (columns_ == x_column_ + 3) return coordinate;
    const int64_t image =
        reader_.integer(x_column_ + 3 + axis, "an image flag", -kFarthestImage, kFarthestImage);
    return coordinate + static_cast<double>(image) * box_.side(axis);
  }

  const LineReader& reader_;
  const TypeNames& types_;
  Box box_;
  std::string style_name_;
  std::optional<AtomStyle> style_;
  bool has_bond_types_;
  size_t columns_ = 0;
  size_t x_column_ = 0;
  std::vector<Entry> entries_;
};

}  // namespace lj

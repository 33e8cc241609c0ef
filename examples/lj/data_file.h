// LAMMPS's data files.
#pragma once

#include <set>
#include <string>

#include "system.h"

namespace lj {

struct DataFile {
  System system;
  std::set<std::string> ignored;  // what LAMMPS could make further forces from
};

// A mass that the file does not give is 0. An empty `atom_style` or `units` is worked out from the
// file.
DataFile read_data_file(const std::string& path, const std::string& atom_style,
                        const std::string& units);

}  // namespace lj

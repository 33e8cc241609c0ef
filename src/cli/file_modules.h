// The modules of a file. With separate compilation, one may need others.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "image/image.h"
#include "ptx/externals.h"

namespace softwarp::cli {

class FileModules {
 public:
  FileModules(const std::filesystem::path& file, unsigned architecture)
      : units_(image::find_ptx_in_file(file)), architecture_(architecture) {}

  const std::vector<image::Unit>& units() const { return units_; }

  // The listing that the device would run.
  const ptx::Source& source_of(const image::Unit& unit) const {
    return unit.best_for(architecture_).source;
  }

  // One of the file's modules, linked with those that define what it lacks. Throws ptx::Error.
  ptx::Module complete(ptx::Module module);

 private:
  std::vector<image::Unit> units_;
  unsigned architecture_;
  std::vector<ptx::Module> members_;  // parsed only if some module lacks something
  std::optional<ptx::Archive> archive_;
};

}  // namespace softwarp::cli

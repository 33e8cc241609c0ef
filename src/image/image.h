// Finds the PTX in whatever a user or a program hands over.
#pragma once

#include <filesystem>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "ptx/diagnostic.h"

namespace softwarp::image {

class Error : public std::runtime_error {
 public:
  enum class Kind : u8 {
    Unreadable,  // the file cannot be read
    Malformed,   // damaged, too large, or not a format that holds PTX
    NoPtx,       // machine code only
  };

  Error(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

struct Listing {
  ptx::Source source;    // for a text file, line numbers are the file's own
  unsigned target = 0;   // 80 for sm_80; 0 if the listing does not say
  bool portable = true;  // false for sm_90a, sm_100f and the like
};

// One translation unit, with a listing for each architecture that it was built for.
struct Unit {
  std::vector<Listing> listings;  // never empty

  // The newest listing that a device of `architecture` could run, or else the oldest.
  const Listing& best_for(unsigned architecture) const;
  ptx::Source take_best_for(unsigned architecture) &&;
};

// Each returns at least one unit, or throws Error. `name` is used in messages.
std::vector<Unit> find_ptx(std::string_view bytes, const std::string& name);
std::vector<Unit> find_ptx_in_file(const std::filesystem::path& path);

// For an image that comes without a size: NUL-terminated text, a fatbin, nvcc's wrapper around
// a fatbin, or a cubin.
std::vector<Unit> find_ptx_in_memory(const void* image, const std::string& name);

}  // namespace softwarp::image

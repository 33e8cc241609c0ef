// The texts of several modules as one Source, in which a line still knows its own module.
#pragma once

#include "ptx/diagnostic.h"

namespace softwarp::ptx {

class SourceJoiner {
 public:
  // Returns what to add to the part's line numbers. The part must not be a joined source.
  u32 add(const Source& part);
  Source finish() && { return std::move(joined_); }

 private:
  Source joined_;
  u32 lines_ = 0;
};

struct Origin {
  std::string name;
  u32 line = 0;
};

// Where the line that starts at `offset` came from. Any source will do, joined or not.
Origin origin_of(const Source& source, u32 line, size_t offset);

}  // namespace softwarp::ptx

// The bytes that an operation is about to read or write, for observers.
#pragma once

#include "isa/lanes.h"

namespace softwarp::interp {

// Up to 32 accesses of one size. Each is a lane's, or a row of a matrix that the warp moves.
struct Footprint {
  Mask lanes = 0;
  u32 bytes = 0;
  u32 alignment = 1;
  u32 pointer = 0;  // the source that the addresses come from
  bool reads = false;
  bool writes = false;
  bool is_collective = false;
  isa::Lanes<u64> addresses;  // on the host

  // Whether all 32 lie side by side.
  bool is_one_stretch() const {
    u64 differences = lanes ^ kAllLanes;
    for (unsigned lane = 1; lane < kWarpSize; ++lane)
      differences |= (addresses[lane] - addresses[lane - 1]) ^ bytes;
    return differences == 0;
  }
};

inline bool has_footprint(const flow::Instruction& instruction) {
  return instruction.accesses_memory() || instruction.op == ptx::Op::CopyBytes;
}

// Whether its lanes may differ in size, and so must be asked about one at a time.
inline bool has_sizes_by_lane(const flow::Instruction& instruction) {
  return instruction.op == ptx::Op::CopyBytes || instruction.op == ptx::Op::LoadPart;
}

// A bulk copy has two: what it writes, for pointer 0, and what it reads, for pointer 1.
void find_footprint(const isa::Step& step, u32 pointer, Footprint& footprint);

}  // namespace softwarp::interp

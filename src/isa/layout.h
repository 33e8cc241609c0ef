// Which lane holds which element of a matrix (manual 9.7.14.5).
//
// One rule gives the fragments of every `mma` but the old m8n8k4 on f16. A matrix is cut into tiles
// of 8 rows and 4 runs. Lane L holds run L % 4 of row L / 4 of each tile, and its registers go
// through the tiles downwards, then across. The manual leaves `wmma`'s fragments open, and they
// follow the same rule.
#pragma once

#include "isa/handlers.h"
#include "ptx/fragments.h"

namespace softwarp::isa {

using ptx::Matrix;

struct Place {
  unsigned row = 0;
  unsigned column = 0;
};

struct Layout : ptx::Fragment {
  unsigned run;  // neighbouring elements in a lane

  Layout(Matrix matrix, const flow::Instruction& instruction)
      : Fragment(fragment_of(matrix, instruction.op, instruction.modifiers, instruction.types)),
        run(matrix == Matrix::A || matrix == Matrix::B ? elements_per_register() : 2) {}

  // In a lane, and not counting repeats.
  unsigned elements() const { return rows * columns / kWarpSize; }

  // An element's place is the sum of these two.
  Place of_element(unsigned index) const {
    const unsigned tile = index % elements() / run;
    const unsigned tiles_down = rows / 8;
    return {tile % tiles_down * 8, tile / tiles_down * 4 * run + index % run};
  }
  Place of_lane(unsigned lane) const { return {lane / 4, lane % 4 * run}; }
};

}  // namespace softwarp::isa

// Atoms sorted into cells, and surrounded by their periodic images.
#pragma once

#include "atoms.h"

namespace lj {

// The box's cells, and a halo around them of further cells that repeat those.
struct Grid {
  double low[3];
  double side[3];
  int cells[3];
  int halo[3];

  __host__ __device__ int extent(int axis) const { return cells[axis] + 2 * halo[axis]; }
  __host__ __device__ int box_cells() const { return cells[0] * cells[1] * cells[2]; }
  __host__ __device__ int all_cells() const { return extent(0) * extent(1) * extent(2); }
};

// A site is an atom or one of its images. Sites are in the order of their cells, halo included,
// with x fastest. So a row of cells is one range of sites, and pair kernels need not know of the
// box.
struct SitesView {
  float4* positions;  // from the box's centre; w is the type
  int4* sources;      // x, y and z count the box's sides from the atom to the site; w is the atom
  int* cell_starts;
  int* atom_sites;  // each atom's site inside the box
  int* atom_cells;  // and that site's cell
};

class Cells {
 public:
  // Every site within `reach` of an atom will be at most `halo` cells from it along each axis.
  Cells(const System& system, double reach);

  // Reorders the atoms, and lays out the sites anew.
  void sort(Atoms& atoms);

  // Moves the sites to where their atoms now are.
  void follow(const Atoms& atoms);

  const Grid& grid() const { return grid_; }
  int site_count() const { return site_count_; }
  SitesView sites() const {
    return {positions_.data(), sources_.data(), site_starts_.data(), atom_sites_.data(),
            atom_cells_.data()};
  }

 private:
  Grid grid_;
  int site_count_ = 0;
  Atoms spare_;
  DeviceArray<int> atom_starts_;  // by cell of the box
  DeviceArray<int> site_starts_;  // by cell, halo included
  DeviceArray<int2> tickets_;
  DeviceArray<int> members_;
  DeviceArray<int> is_crowded_{1};
  DeviceArray<int> atom_sites_;
  DeviceArray<int> atom_cells_;
  DeviceArray<float4> positions_;
  DeviceArray<int4> sources_;
};

}  // namespace lj

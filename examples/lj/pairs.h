// Neighbour lists, and the forces between neighbours.
#pragma once

#include "cells.h"

namespace lj {

// A table with a column for each atom, so that a warp reads one row at a time. Row 0 has the atom's
// site and row 1 its number of neighbours. The later rows have their sites; see kBondsShift.
struct ListsView {
  unsigned* table;
  int pitch;
  int capacity;  // in neighbours

  __device__ unsigned& site(int atom) const { return table[atom]; }
  __device__ unsigned& count(int atom) const { return table[pitch + atom]; }
  __device__ unsigned& neighbour(int k, int atom) const { return table[(k + 2) * pitch + atom]; }
};

class NeighbourLists {
 public:
  NeighbourLists(const System& system, const ForceField& field, double reach);

  void build(const Atoms& atoms, const Cells& cells);

  ListsView view() const { return {table_.data(), pitch_, capacity_}; }

 private:
  void make_room(double neighbours);

  float reach_;
  int pitch_;
  int capacity_ = 0;
  DeviceArray<unsigned> table_;
  DeviceArray<int> longest_{1};
  DeviceArray<int> partners_start_;
  DeviceArray<unsigned> partners_;
  DeviceArray<float> weights_;
};

// The rows of `tallies`, each with a column for each atom: the energy, then the virial's xx, yy and
// zz, then room for its xy, xz and yz. Both atoms of a pair are given all of its share.
constexpr int kTallyRows = 7;

struct PairJob {
  int atoms;
  int sites;
  const float4* positions;
  ListsView lists;
  float4* forces;
  float* tallies;
  bool wants_tallies;
};

// The potentials as kernels read them, in rows of `width` types.
struct PairTables {
  PairTables(const ForceField& field, int width);

  int width;
  DeviceArray<float4> forces;    // 12 repulsion, 6 attraction, the cutoff squared
  DeviceArray<float4> energies;  // repulsion, attraction, offset
  DeviceArray<float> weights;
};

class PairKernels {
 public:
  virtual ~PairKernels() = default;
  virtual void launch(const PairJob& job) = 0;
};

std::unique_ptr<PairKernels> own_kernels(const ForceField& field);

// Those of a module with the signatures of LAMMPS's `kernel_pair` and `kernel_pair_fast`.
std::unique_ptr<PairKernels> module_kernels(const ForceField& field, const std::string& path);

}  // namespace lj

#include <algorithm>
#include <cmath>

#include "../common/command_line.h"
#include "cells.h"

namespace lj {
namespace {

using example::blocks_for;
using example::check;
using example::error;

constexpr int kScanBlock = 256;
constexpr int kMostAtomsInCell = 1 << 16;  // work grows as the square of this

// Cells half as wide as the reach hug its sphere better than whole ones: 125 hold 58% as much
// as 27.
constexpr double kCellsPerReach = 2;
constexpr double kMostCellsPerAtom = 4;
constexpr double kCellsAlwaysAllowed = 1 << 15;
constexpr double kShortestSide = 0.1;  // in reaches
constexpr double kLongestSide = 1000;  // beyond which a float places atoms too coarsely

// Where an atom is along an axis: the whole part is its image of the box.
__device__ double in_sides(const Grid& grid, const AtomsView& atoms, int axis, int atom) {
  return (atoms.position(axis, atom) - grid.low[axis]) / grid.side[axis];
}

// A ticket is an atom's cell, and its turn among those that came there.
__global__ void count_atoms(Grid grid, AtomsView atoms, int* counts, int2* tickets,
                            int* is_crowded) {
  const int atom = thread_index();
  if (atom >= atoms.count) return;
  int cell = 0;
  for (int axis = 2; axis >= 0; --axis) {
    const double place = in_sides(grid, atoms, axis, atom);
    const int cells = grid.cells[axis];
    cell = cell * cells + min(static_cast<int>((place - floor(place)) * cells), cells - 1);
  }
  const int turn = atomicAdd(&counts[cell], 1);
  if (turn == kMostAtomsInCell) atomicOr(is_crowded, 1);
  tickets[atom] = make_int2(cell, turn);
}

// Replaces each count with the sum of those before it, and puts the total after them. One block.
__global__ void counts_to_starts(int* values, int size) {
  __shared__ int warp_sums[kScanBlock / kWarp];
  const int lane = threadIdx.x % kWarp;
  const int warp = threadIdx.x / kWarp;
  int total = 0;
  for (int tile = 0; tile < size; tile += kScanBlock) {
    const int index = tile + threadIdx.x;
    const int count = index < size ? values[index] : 0;
    int sum = count;
    for (int distance = 1; distance < kWarp; distance *= 2) {
      const int below = __shfl_up_sync(kWholeWarp, sum, distance);
      if (lane >= distance) sum += below;
    }
    if (lane == kWarp - 1) warp_sums[warp] = sum;
    __syncthreads();
    for (int other = 0; other < kScanBlock / kWarp; ++other) {
      if (other == warp && index < size) values[index] = total + sum - count;
      total += warp_sums[other];
    }
    __syncthreads();
  }
  if (threadIdx.x == 0) values[size] = total;
}

__global__ void list_members(int count, const int2* tickets, const int* starts, int* members) {
  const int atom = thread_index();
  if (atom >= count) return;
  const int2 ticket = tickets[atom];
  members[starts[ticket.x] + ticket.y] = atom;
}

// Turns depend on timing. Keeping a cell's atoms in their old order makes every run the same.
__global__ void move_atoms(AtomsView from, AtomsView to, const int2* tickets, const int* starts,
                           const int* members) {
  const int atom = thread_index();
  if (atom >= from.count) return;
  const int cell = tickets[atom].x;
  const int end = starts[cell + 1];
  int place = starts[cell];
  for (int member = place; member < end; ++member) place += members[member] < atom;
  for (int axis = 0; axis < 3; ++axis) {
    to.position(axis, place) = from.position(axis, atom);
    to.velocity(axis, place) = from.velocity(axis, atom);
  }
  to.types[place] = from.types[atom];
  to.origins[place] = from.origins[atom];
}

// The cell of the box that a cell repeats, and in which image of the box it does so.
struct Original {
  int cell = 0;
  int image[3];
};

__device__ Original original_of(const Grid& grid, int cell) {
  Original original;
  int stride = 1;
  for (int axis = 0; axis < 3; ++axis) {
    const int cells = grid.cells[axis];
    const int along = cell % grid.extent(axis) - grid.halo[axis];
    const int wrapped = (along % cells + cells) % cells;
    original.cell += wrapped * stride;
    original.image[axis] = (along - wrapped) / cells;
    stride *= cells;
    cell /= grid.extent(axis);
  }
  return original;
}

__global__ void count_sites(Grid grid, const int* atom_starts, int* counts) {
  const int cell = thread_index();
  if (cell >= grid.all_cells()) return;
  const int original = original_of(grid, cell).cell;
  counts[cell] = atom_starts[original + 1] - atom_starts[original];
}

__global__ void assign_sites(Grid grid, AtomsView atoms, const int* atom_starts, SitesView sites) {
  const int cell = thread_index();
  if (cell >= grid.all_cells()) return;
  const Original original = original_of(grid, cell);
  const bool is_in_box = (original.image[0] | original.image[1] | original.image[2]) == 0;
  const int end = atom_starts[original.cell + 1];
  int site = sites.cell_starts[cell];
  for (int atom = atom_starts[original.cell]; atom < end; ++atom, ++site) {
    const auto shift = [&](int axis) {
      return original.image[axis] - __double2int_rd(in_sides(grid, atoms, axis, atom));
    };
    sites.sources[site] = make_int4(shift(0), shift(1), shift(2), atom);
    if (is_in_box) {
      sites.atom_sites[atom] = site;
      sites.atom_cells[atom] = cell;
    }
  }
}

__global__ void place_sites(Grid grid, AtomsView atoms, SitesView sites, int count) {
  const int site = thread_index();
  if (site >= count) return;
  const int4 source = sites.sources[site];
  const auto place = [&](int axis, int shift) {
    return static_cast<float>(atoms.position(axis, source.w) - grid.low[axis] +
                              (shift - 0.5) * grid.side[axis]);
  };
  sites.positions[site] = make_float4(place(0, source.x), place(1, source.y), place(2, source.z),
                                      static_cast<float>(atoms.types[source.w]));
}

Grid choose_grid(const System& system, double reach) {
  const double atoms = static_cast<double>(system.atoms.size());
  Grid grid{};
  for (int axis = 0; axis < 3; ++axis) {
    grid.low[axis] = system.box.low[axis];
    grid.side[axis] = system.box.side(axis);
    if (!(grid.side[axis] >= kShortestSide * reach && grid.side[axis] <= kLongestSide * reach)) {
      throw error("a side of the box is ", grid.side[axis], ", but must be from ", kShortestSide,
                  " to ", kLongestSide, " times the cutoff and skin, ", reach);
    }
  }
  // A thin gas gets wider cells, so that empty ones do not take all the time.
  for (double width = reach / kCellsPerReach;; width *= 1.25) {
    double cells = 1;
    for (int axis = 0; axis < 3; ++axis) {
      grid.cells[axis] = std::max(1, static_cast<int>(grid.side[axis] / width));
      cells *= grid.cells[axis];
    }
    if (cells <= std::max(kMostCellsPerAtom * atoms, kCellsAlwaysAllowed)) break;
  }
  double most_sites = atoms;
  for (int axis = 0; axis < 3; ++axis) {
    grid.halo[axis] = static_cast<int>(std::ceil(reach * grid.cells[axis] / grid.side[axis]));
    most_sites *= std::ceil(static_cast<double>(grid.extent(axis)) / grid.cells[axis]);
  }
  if (most_sites > kIndexMask) throw error("the box is too small for so many atoms at this cutoff");
  return grid;
}

}  // namespace

Cells::Cells(const System& system, double reach)
    : grid_(choose_grid(system, reach)),
      spare_(system.atoms.size()),
      atom_starts_(grid_.box_cells() + 1),
      site_starts_(grid_.all_cells() + 1),
      tickets_(system.atoms.size()),
      members_(system.atoms.size()),
      atom_sites_(system.atoms.size()),
      atom_cells_(system.atoms.size()) {
  is_crowded_.clear();
}

void Cells::sort(Atoms& atoms) {
  const unsigned blocks = atoms.blocks();
  int* const starts = atom_starts_.data();
  atom_starts_.clear();
  count_atoms<<<blocks, kBlock>>>(grid_, atoms.view(), starts, tickets_.data(), is_crowded_.data());
  if (value_at(is_crowded_.data()) != 0) {
    throw error("more than ", kMostAtomsInCell, " atoms are crowded into one cell");
  }
  counts_to_starts<<<1, kScanBlock>>>(starts, grid_.box_cells());
  list_members<<<blocks, kBlock>>>(atoms.count(), tickets_.data(), starts, members_.data());
  move_atoms<<<blocks, kBlock>>>(atoms.view(), spare_.view(), tickets_.data(), starts,
                                 members_.data());
  std::swap(atoms, spare_);

  const unsigned cell_blocks = blocks_for(grid_.all_cells(), kBlock);
  count_sites<<<cell_blocks, kBlock>>>(grid_, starts, site_starts_.data());
  counts_to_starts<<<1, kScanBlock>>>(site_starts_.data(), grid_.all_cells());
  check(cudaGetLastError());
  site_count_ = value_at(site_starts_.data() + grid_.all_cells());
  ensure_size(positions_, site_count_);
  ensure_size(sources_, site_count_);
  assign_sites<<<cell_blocks, kBlock>>>(grid_, atoms.view(), starts, sites());
  follow(atoms);
}

void Cells::follow(const Atoms& atoms) {
  place_sites<<<blocks_for(site_count_, kBlock), kBlock>>>(grid_, atoms.view(), sites(),
                                                           site_count_);
  check(cudaGetLastError());
}

}  // namespace lj

#include <algorithm>
#include <climits>
#include <cmath>

#include "../common/command_line.h"
#include "pairs.h"

namespace lj {
namespace {

using example::check;

__device__ float3 separation(float4 a, float4 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
__device__ float square(float3 d) { return d.x * d.x + d.y * d.y + d.z * d.z; }

// A list that does not fit is still counted, so that the host can make room and try again.
__global__ void find_neighbours(Grid grid, SitesView sites, int atoms, float reach, ListsView lists,
                                int* longest) {
  const int atom = thread_index();
  if (atom >= atoms) return;
  const int own_site = sites.atom_sites[atom];
  const int own_cell = sites.atom_cells[atom];
  const float4 centre = sites.positions[own_site];
  int count = 0;
  for (int z = -grid.halo[2]; z <= grid.halo[2]; ++z) {
    for (int y = -grid.halo[1]; y <= grid.halo[1]; ++y) {
      const int middle = own_cell + (z * grid.extent(1) + y) * grid.extent(0);
      const int end = sites.cell_starts[middle + grid.halo[0] + 1];
#pragma unroll 1
      for (int site = sites.cell_starts[middle - grid.halo[0]]; site < end; ++site) {
        const float r2 = square(separation(centre, sites.positions[site]));
        const bool is_neighbour = r2 < reach * reach && site != own_site;
        if (is_neighbour && count < lists.capacity) lists.neighbour(count, atom) = site;
        count += is_neighbour;
      }
    }
  }
  lists.site(atom) = own_site;
  lists.count(atom) = count;
  if (count > lists.capacity) atomicMax(longest, count);
}

// Marks the neighbours that are up to three bonds away, and drops those whose weight is 0. In a
// small box several images of a partner are neighbours, and only the nearest is bonded.
__global__ void mark_partners(Grid grid, AtomsView atoms, SitesView sites, const int* starts,
                              const unsigned* partners, const float* weights, ListsView lists) {
  const int atom = thread_index();
  if (atom >= atoms.count) return;
  const int first = starts[atoms.origins[atom]];
  const int end = starts[atoms.origins[atom] + 1];
  if (first == end) return;
  const float4 centre = sites.positions[lists.site(atom)];
  const int count = lists.count(atom);
  int kept = 0;
  for (int k = 0; k < count; ++k) {
    const unsigned site = lists.neighbour(k, atom);
    const unsigned origin = atoms.origins[sites.sources[site].w];
    unsigned bonds = 0;
    for (int i = first; i < end; ++i) {
      if ((partners[i] & kIndexMask) == origin) bonds = partners[i] >> kBondsShift;
    }
    if (bonds != 0) {
      const float3 d = separation(centre, sites.positions[site]);
      if (2 * fabsf(d.x) > grid.side[0] || 2 * fabsf(d.y) > grid.side[1] ||
          2 * fabsf(d.z) > grid.side[2]) {
        bonds = 0;
      }
    }
    if (weights[bonds] != 0) lists.neighbour(kept++, atom) = bonds << kBondsShift | site;
  }
  lists.count(atom) = kept;
}

// Each thread sums over all of one atom's neighbours. That computes every pair twice, but needs no
// atomics. kPure is for one type and no bonds, where there is nothing to look up for each pair.
template <bool kPure, bool kTally>
__global__ void pair_forces(PairJob job, const float4* __restrict__ force_table,
                            const float4* __restrict__ energy_table, int types,
                            const float* __restrict__ weights) {
  const int atom = thread_index();
  if (atom >= job.atoms) return;
  const float4 centre = job.positions[job.lists.site(atom)];
  const int row = static_cast<int>(centre.w) * types;
  const int count = job.lists.count(atom);
  float3 force{};
  float3 virial{};
  float energy = 0;
#pragma unroll 1
  for (int k = 0; k < count; ++k) {
    const unsigned entry = job.lists.neighbour(k, atom);
    const float4 other = job.positions[entry & kIndexMask];
    const int pair = kPure ? 0 : row + static_cast<int>(other.w);
    const float weight = kPure ? 1 : weights[entry >> kBondsShift];
    const float4 f = force_table[pair];
    const float3 d = separation(centre, other);
    const float r2 = square(d);
    const bool is_inside = r2 < f.z;
    const float r2_inverse = is_inside ? 1 / r2 : 0;
    const float r6_inverse = r2_inverse * r2_inverse * r2_inverse;
    const float force_over_r = weight * r2_inverse * r6_inverse * (f.x * r6_inverse - f.y);
    force.x += d.x * force_over_r;
    force.y += d.y * force_over_r;
    force.z += d.z * force_over_r;
    if (kTally && is_inside) {
      const float4 e = energy_table[pair];
      energy += weight * (r6_inverse * (e.x * r6_inverse - e.y) - e.z);
      virial.x += d.x * d.x * force_over_r;
      virial.y += d.y * d.y * force_over_r;
      virial.z += d.z * d.z * force_over_r;
    }
  }
  job.forces[atom] = make_float4(force.x, force.y, force.z, 0);
  if (kTally) {
    job.tallies[atom] = energy;
    job.tallies[job.atoms + atom] = virial.x;
    job.tallies[2 * job.atoms + atom] = virial.y;
    job.tallies[3 * job.atoms + atom] = virial.z;
  }
}

class OwnKernels : public PairKernels {
 public:
  explicit OwnKernels(const ForceField& field)
      : tables_(field, field.types), is_pure_(field.types == 1 && field.partners.empty()) {}

  void launch(const PairJob& job) override {
    const auto plain = is_pure_ ? pair_forces<true, false> : pair_forces<false, false>;
    const auto tallying = is_pure_ ? pair_forces<true, true> : pair_forces<false, true>;
    const auto kernel = job.wants_tallies ? tallying : plain;
    kernel<<<example::blocks_for(job.atoms, kBlock), kBlock>>>(
        job, tables_.forces.data(), tables_.energies.data(), tables_.width, tables_.weights.data());
    check(cudaGetLastError());
  }

 private:
  PairTables tables_;
  bool is_pure_;
};

DeviceArray<float> weights_of(const ForceField& field) {
  return DeviceArray<float>(std::vector<float>(field.weights.begin(), field.weights.end()));
}

}  // namespace

NeighbourLists::NeighbourLists(const System& system, const ForceField& field, double reach)
    : reach_(static_cast<float>(reach)),
      pitch_(example::blocks_for(system.atoms.size(), kWarp) * kWarp) {
  const double density = system.atoms.size() / system.box.volume();
  make_room(std::round(density * 4 / 3 * M_PI * reach * reach * reach));
  longest_.clear();
  if (field.partners.empty()) return;
  partners_start_ = DeviceArray<int>(field.partners_start);
  partners_ = DeviceArray<unsigned>(field.partners);
  weights_ = weights_of(field);
}

void NeighbourLists::make_room(double neighbours) {
  const int most = INT_MAX / pitch_ - 2;
  if (neighbours > most) {
    throw example::error("an atom has ", neighbours,
                         " neighbours, but with so many atoms the limit is ", most);
  }
  capacity_ = static_cast<int>(std::min<double>(1.25 * neighbours, most));
  table_ = {};
  table_ = DeviceArray<unsigned>(static_cast<size_t>(capacity_ + 2) * pitch_);
}

void NeighbourLists::build(const Atoms& atoms, const Cells& cells) {
  while (true) {
    find_neighbours<<<atoms.blocks(), kBlock>>>(cells.grid(), cells.sites(), atoms.count(), reach_,
                                                view(), longest_.data());
    const int longest = value_at(longest_.data());
    if (longest <= capacity_) break;
    make_room(longest);
  }
  if (partners_.size() > 0) {
    mark_partners<<<atoms.blocks(), kBlock>>>(cells.grid(), atoms.view(), cells.sites(),
                                              partners_start_.data(), partners_.data(),
                                              weights_.data(), view());
  }
  check(cudaGetLastError());
}

PairTables::PairTables(const ForceField& field, int width)
    : width(width), weights(weights_of(field)) {
  std::vector<float4> force_rows(width * width);
  std::vector<float4> energy_rows(width * width);
  for (int a = 0; a < field.types; ++a) {
    for (int b = 0; b < field.types; ++b) {
      const Potential& u = field.potentials[a * field.types + b];
      force_rows[a * width + b] =
          make_float4(12 * u.repulsion, 6 * u.attraction, u.cutoff * u.cutoff, 0);
      energy_rows[a * width + b] = make_float4(u.repulsion, u.attraction, u.offset, 0);
    }
  }
  forces = DeviceArray<float4>(force_rows);
  energies = DeviceArray<float4>(energy_rows);
}

std::unique_ptr<PairKernels> own_kernels(const ForceField& field) {
  return std::make_unique<OwnKernels>(field);
}

}  // namespace lj

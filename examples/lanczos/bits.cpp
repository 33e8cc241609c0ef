#include "bits.h"

namespace lanczos {
namespace {

// Gauss-Jordan elimination, which remembers what each of its rows is the sum of.
class Elimination {
 public:
  // Leaves out a row that depends on earlier ones.
  void add(unsigned name, Row row) {
    Row origin{};
    origin.flip(name);
    const Row given = row;
    given.for_each_one([&](unsigned pivot) {
      row += rows_[pivot];
      origin += origins_[pivot];
    });
    unsigned pivot = 0;
    while (pivot < kBits && !row[pivot]) ++pivot;
    if (pivot == kBits) return;
    for (unsigned other = 0; other < kBits; ++other) {
      if (!rows_[other][pivot]) continue;
      rows_[other] += row;
      origins_[other] += origin;
    }
    rows_[pivot] = row;
    origins_[pivot] = origin;
    independent_.flip(name);
  }

  const Row& independent() const { return independent_; }
  const Square& origins() const { return origins_; }

 private:
  Square rows_{};  // by pivot; zero where there is none
  Square origins_{};
  Row independent_{};
};

}  // namespace

Row operator~(Row row) {
  for (uint64_t& word : row.words) word = ~word;
  return row;
}

unsigned count_ones(const Row& row) {
  unsigned count = 0;
  for (const uint64_t word : row.words) count += __builtin_popcountll(word);
  return count;
}

Square identity() {
  Square result{};
  for (unsigned i = 0; i < kBits; ++i) result[i].flip(i);
  return result;
}

Square transpose(const Square& a) {
  Square result{};
  for (unsigned i = 0; i < kBits; ++i) a[i].for_each_one([&](unsigned j) { result[j].flip(i); });
  return result;
}

Square operator+(Square a, const Square& b) {
  for (unsigned i = 0; i < kBits; ++i) a[i] += b[i];
  return a;
}

Square operator*(const Square& a, const Square& b) {
  Square result;
  for (unsigned i = 0; i < kBits; ++i) {
    Row sum{};
    a[i].for_each_one([&](unsigned k) { sum += b[k]; });
    result[i] = sum;
  }
  return result;
}

Square operator&(Square a, const Row& kept) {
  for (Row& row : a) {
    for (unsigned i = 0; i < kBits / 64; ++i) row.words[i] &= kept.words[i];
  }
  return a;
}

// In a symmetric matrix, a basis of the rows and the same columns always make an invertible part.
Selection select_invertible(const Square& symmetric, const Row& preferred) {
  Elimination basis;
  for (const Row& group : {preferred, ~preferred}) {
    group.for_each_one([&](unsigned i) { basis.add(i, symmetric[i]); });
  }
  const Row& columns = basis.independent();
  const Square part = symmetric & columns;
  Elimination inversion;
  columns.for_each_one([&](unsigned i) { inversion.add(i, part[i]); });
  return {columns, inversion.origins()};
}

}  // namespace lanczos

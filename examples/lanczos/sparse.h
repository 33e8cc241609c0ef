// Sparse matrices over GF(2), on the host.
#pragma once

#include <cstdint>
#include <random>
#include <vector>

namespace lanczos {

// The most rows, columns or entries: MPI counts in `int`.
constexpr uint32_t kLargestCount = 2'000'000'000;
void require_room(uint64_t entries);

// A list of ones. One that appears twice adds up to zero.
struct Coordinates {
  struct Entry {
    uint32_t row, column;
  };
  uint32_t rows = 0, columns = 0;
  std::vector<Entry> entries;
};

// The lines of a matrix, be they rows or columns. The ones of line i are at
// indices[starts[i]] to indices[starts[i + 1] - 1], all of which are less than `length`.
struct Lines {
  uint32_t length = 0;
  std::vector<uint32_t> starts{0};
  std::vector<uint32_t> indices;

  uint32_t count() const { return starts.size() - 1; }
  void end_line() { starts.push_back(indices.size()); }
};

Lines transpose(const Lines& lines);

// A matrix without its empty rows, and with only the first few of its empty columns. Its size
// follows from its entries, whatever a file declared.
struct CompactMatrix {
  Lines columns;
  std::vector<uint32_t> original_columns;
};
CompactMatrix compact(Coordinates matrix, uint32_t empty_columns_kept);

// Like the exponents of smooth numbers: row i, the i-th prime, has a density of about 1 / i.
// A column has from half of `weight` entries to one and a half times as many.
Coordinates sieve_matrix(uint32_t rows, uint32_t columns, uint32_t weight, std::mt19937_64& random);

// Square matrices with a few random entries in each line. The second is invertible.
Lines random_symmetric(uint32_t size, std::mt19937_64& random);
Lines random_triangular(uint32_t size, std::mt19937_64& random);

}  // namespace lanczos

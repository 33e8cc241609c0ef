#include "sparse.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>
#include <unordered_map>

#include "../common/command_line.h"

namespace lanczos {
namespace {

using Entry = Coordinates::Entry;

// With fewer, a large random matrix is far from full rank.
constexpr unsigned kRandomEntries = 10;

// Sorts by column, and cancels equal entries in pairs.
void normalise(std::vector<Entry>& entries) {
  const auto before = [](Entry a, Entry b) {
    return std::tie(a.column, a.row) < std::tie(b.column, b.row);
  };
  std::sort(entries.begin(), entries.end(), before);
  size_t kept = 0;
  for (const Entry entry : entries) {
    if (kept > 0 && !before(entries[kept - 1], entry)) {
      --kept;
    } else {
      entries[kept++] = entry;
    }
  }
  entries.resize(kept);
}

}  // namespace

void require_room(uint64_t entries) {
  if (entries <= kLargestCount) return;
  throw example::error("a matrix might need more than ", kLargestCount, " entries");
}

Lines transpose(const Lines& lines) {
  Lines result{lines.count(), std::vector<uint32_t>(lines.length + 1),
               std::vector<uint32_t>(lines.indices.size())};
  for (const uint32_t index : lines.indices) ++result.starts[index + 1];
  std::partial_sum(result.starts.begin(), result.starts.end(), result.starts.begin());
  std::vector<uint32_t> next = result.starts;
  for (uint32_t line = 0; line < lines.count(); ++line) {
    for (uint32_t i = lines.starts[line]; i < lines.starts[line + 1]; ++i) {
      result.indices[next[lines.indices[i]]++] = line;
    }
  }
  return result;
}

CompactMatrix compact(Coordinates matrix, uint32_t empty_columns_kept) {
  normalise(matrix.entries);
  CompactMatrix result;
  std::unordered_map<uint32_t, uint32_t> new_rows;
  auto entry = matrix.entries.begin();
  const auto next_used_column = [&] {
    return entry == matrix.entries.end() ? matrix.columns : entry->column;
  };
  for (uint32_t column = 0;; ++column) {
    if (empty_columns_kept == 0) column = next_used_column();
    if (column == matrix.columns) break;
    if (column != next_used_column()) --empty_columns_kept;
    for (; column == next_used_column(); ++entry) {
      const auto new_row = new_rows.try_emplace(entry->row, new_rows.size()).first;
      result.columns.indices.push_back(new_row->second);
    }
    result.columns.end_line();
    result.original_columns.push_back(column);
  }
  result.columns.length = new_rows.size();
  return result;
}

Coordinates sieve_matrix(uint32_t rows, uint32_t columns, uint32_t weight,
                         std::mt19937_64& random) {
  const uint32_t spread = weight / 2;
  if (weight + spread > rows) {
    throw example::error(rows, " rows are too few for a weight of ", weight,
                         "; lower --weight or --excess");
  }
  require_room(uint64_t{columns} * (weight + spread));
  constexpr double kOffset = 8;  // keeps the first rows from being all ones
  std::uniform_real_distribution<double> logarithm(std::log(kOffset), std::log(rows + kOffset));
  Coordinates matrix{rows, columns, {}};
  std::vector<uint32_t> last_column(rows, columns);
  for (uint32_t column = 0; column < columns; ++column) {
    for (uint32_t missing = weight - spread + random() % (2 * spread + 1); missing > 0;) {
      const uint32_t row = std::clamp(std::exp(logarithm(random)) - kOffset, 0.0, rows - 1.0);
      if (last_column[row] == column) continue;
      last_column[row] = column;
      matrix.entries.push_back({row, column});
      --missing;
    }
  }
  return matrix;
}

Lines random_symmetric(uint32_t size, std::mt19937_64& random) {
  require_room(uint64_t{size} * (2 * kRandomEntries + 3));
  const Lines half = random_triangular(size, random);
  const Lines other_half = transpose(half);
  Lines sum{size};
  for (uint32_t line = 0; line < size; ++line) {
    for (const Lines* part : {&half, &other_half}) {
      sum.indices.insert(sum.indices.end(), part->indices.begin() + part->starts[line],
                         part->indices.begin() + part->starts[line + 1]);
    }
    if (random() % 2 == 0) sum.indices.push_back(line);
    sum.end_line();
  }
  return sum;
}

Lines random_triangular(uint32_t size, std::mt19937_64& random) {
  require_room(uint64_t{size} * (kRandomEntries + 1));
  Lines result{size};
  for (uint32_t line = 0; line < size; ++line) {
    result.indices.push_back(line);
    for (unsigned i = 0; line > 0 && i < kRandomEntries; ++i) {
      result.indices.push_back(random() % line);
    }
    result.end_line();
  }
  return result;
}

}  // namespace lanczos

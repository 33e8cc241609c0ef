#include "null_space.h"

#include <algorithm>
#include <utility>

#include "../common/command_line.h"

namespace lanczos {
namespace {

// While any dependency is missing, a uniformly random one is new at least half of the time.
constexpr uint32_t kKnownUntilCertain = 64;

size_t words_for(size_t bits) { return (bits + 63) / 64; }

}  // namespace

NullSpace::NullSpace(uint32_t rows, uint32_t columns, uint32_t wanted)
    : product_words_(words_for(rows)), columns_(columns), wanted_(wanted) {}

bool NullSpace::is_complete() const {
  return size_ == wanted_ || known_in_a_row_ == kKnownUntilCertain;
}

bool NullSpace::add(const std::vector<Row>& vectors, const std::vector<Row>& products) {
  std::vector<Bits> candidates(kBits, Bits(product_words_ + words_for(columns_)));
  const auto copy = [&](const std::vector<Row>& rows, size_t first_word) {
    for (size_t i = 0; i < rows.size(); ++i) {
      rows[i].for_each_one(
          [&](unsigned j) { candidates[j][first_word + i / 64] |= uint64_t{1} << i % 64; });
    }
  };
  copy(products, 0);
  copy(vectors, product_words_);
  unsigned failures = 0;
  for (Bits& candidate : candidates) {
    if (is_complete()) break;
    if (!eliminate(std::move(candidate))) ++failures;
  }
  return failures <= kBits / 2;
}

// Gaussian elimination. Returns whether the product could be made zero.
bool NullSpace::eliminate(Bits bits) {
  for (size_t word = 0; word < bits.size(); ++word) {
    while (bits[word] != 0) {
      Bits& pivot = basis_[word * 64 + __builtin_ctzll(bits[word])];
      if (pivot.empty()) {
        pivot = std::move(bits);
        if (word < product_words_) return false;
        ++size_;
        known_in_a_row_ = 0;
        return true;
      }
      for (size_t i = word; i < bits.size(); ++i) bits[i] ^= pivot[i];
    }
  }
  ++known_in_a_row_;
  return true;
}

Lines NullSpace::dependencies() const {
  Lines result{columns_};
  for (auto found = basis_.lower_bound(product_words_ * 64); found != basis_.end(); ++found) {
    const uint64_t* vector = found->second.data() + product_words_;
    for (uint32_t i = 0; i < columns_; ++i) {
      if (vector[i / 64] >> i % 64 & 1) result.indices.push_back(i);
    }
    require_room(result.indices.size());
    result.end_line();
  }
  return result;
}

// Uses nothing that the device computed but the vectors. They are independent if each starts later
// than the one before.
void verify(const Lines& columns, const Lines& vectors) {
  for (uint32_t i = 0; i < vectors.count(); ++i) {
    const uint32_t begin = vectors.starts[i], end = vectors.starts[i + 1];
    std::vector<uint8_t> sum(columns.length);
    for (uint32_t j = begin; j < end; ++j) {
      const uint32_t column = vectors.indices[j];
      std::for_each(columns.indices.begin() + columns.starts[column],
                    columns.indices.begin() + columns.starts[column + 1],
                    [rows = sum.data()](uint32_t row) { rows[row] ^= 1; });
    }
    const bool is_independent =
        begin < end && (i == 0 || vectors.indices[vectors.starts[i - 1]] < vectors.indices[begin]);
    if (!is_independent || std::count(sum.begin(), sum.end(), 1) > 0) {
      throw example::error("dependency ", i + 1, " fails the host's check");
    }
  }
}

}  // namespace lanczos

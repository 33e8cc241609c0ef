// From the solver's candidates to independent, verified dependencies, on the host.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "bits.h"
#include "sparse.h"

namespace lanczos {

class NullSpace {
 public:
  NullSpace(uint32_t rows, uint32_t columns, uint32_t wanted);

  // Takes 256 vectors and their products with the matrix. Returns whether at least half of those
  // that it looked at gave a dependency, be it new, known or zero.
  bool add(const std::vector<Row>& vectors, const std::vector<Row>& products);

  uint32_t size() const { return size_; }

  // Whether it has as many as were wanted, or all that there are.
  bool is_complete() const;

  // One in each line, in ascending order of their first elements.
  Lines dependencies() const;

 private:
  // A product and, from `product_words_` on, its vector.
  using Bits = std::vector<uint64_t>;

  bool eliminate(Bits bits);

  size_t product_words_;
  uint32_t columns_, wanted_;
  std::map<size_t, Bits> basis_;  // by the first bit that is set
  uint32_t size_ = 0;
  uint32_t known_in_a_row_ = 0;
};

// Throws unless the vectors are independent and the matrix sends each to zero.
void verify(const Lines& columns, const Lines& vectors);

}  // namespace lanczos

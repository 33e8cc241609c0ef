// Dense matrices over GF(2) with 256 columns. Addition is XOR, and multiplication AND.
#pragma once

#include <array>
#include <cstdint>

namespace lanczos {

constexpr unsigned kBits = 256;

// One element from each of 256 vectors.
struct Row {
  uint64_t words[kBits / 64];

  bool operator[](unsigned bit) const { return words[bit / 64] >> bit % 64 & 1; }
  void flip(unsigned bit) { words[bit / 64] ^= uint64_t{1} << bit % 64; }

  Row& operator+=(const Row& other) {
    for (unsigned i = 0; i < kBits / 64; ++i) words[i] ^= other.words[i];
    return *this;
  }

  template <class Visit>
  void for_each_one(Visit visit) const {
    for (unsigned i = 0; i < kBits / 64; ++i) {
      for (uint64_t rest = words[i]; rest != 0; rest &= rest - 1) {
        visit(i * 64 + __builtin_ctzll(rest));
      }
    }
  }
};

Row operator~(Row row);
unsigned count_ones(const Row& row);

using Square = std::array<Row, kBits>;

Square identity();
Square transpose(const Square& a);
Square operator+(Square a, const Square& b);
Square operator*(const Square& a, const Square& b);

// Zeroes the columns that `kept` does not name.
Square operator&(Square a, const Row& kept);

// As many columns of a symmetric matrix as are independent, and the inverse of the part that they
// and the same rows make, with zeros elsewhere.
struct Selection {
  Row columns;
  Square inverse;
};
Selection select_invertible(const Square& symmetric, const Row& preferred);

}  // namespace lanczos

// Runs instructions over many operands, on every engine.
#pragma once

#include <functional>
#include <string>

#include "rounding/operands.h"

namespace softwarp::test {

struct Subject {
  std::string spelling;
  unsigned sources;
  Format result;

  // Says what is wrong with a result; empty if nothing is.
  std::function<std::string(const Row& row, u64 result)> judge;

  // PTX that computes %out from %in0 to %in2, if the instruction alone does not. It may use the
  // global memory at %cell.
  std::string code;
};

// A subject with one right answer, except that any NaN stands for any other.
Subject exact_subject(std::string spelling, unsigned sources, const Format& result,
                      std::function<u64(const Row&)> reference);

// Fails the current test unless the judges accept every result, and all engines give the same
// bits, both for operands that vary by lane and for uniform ones.
void sweep(const Format& source, const std::vector<Row>& rows,
           const std::vector<Subject>& subjects);

}  // namespace softwarp::test

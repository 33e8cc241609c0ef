// The model's mathematics on the host, in double precision: one causal pass over each finished
// sequence, which never looks at the cache and rounds nothing to half precision.
#include <algorithm>
#include <cmath>

#include "../common/command_line.h"
#include "model.h"

namespace {

using Vector = std::vector<double>;
using Matrix = std::vector<Vector>;

// The most that rounding to half precision changes a number, relative to it.
constexpr double kHalfRounding = 0x1p-11;
// Covers single-precision sums, whose results the weights' scale keeps near 1, and half-precision
// subnormals.
constexpr double kSlack = 1e-4;

// The columns [first, first + count) of a matrix that has `columns` of them.
Matrix to_matrix(const std::vector<__half>& weights, size_t columns, size_t first, size_t count) {
  Matrix matrix(weights.size() / columns, Vector(count));
  for (size_t row = 0; row < matrix.size(); ++row) {
    for (size_t i = 0; i < count; ++i) {
      matrix[row][i] = __half2float(weights[row * columns + first + i]);
    }
  }
  return matrix;
}

Vector times(const Vector& row, const Matrix& matrix) {
  Vector product(matrix[0].size());
  for (size_t k = 0; k < row.size(); ++k) {
    for (size_t i = 0; i < product.size(); ++i) product[i] += row[k] * matrix[k][i];
  }
  return product;
}

struct Expected {
  Vector output, tolerance;
};

// Rounding a key moves its score s by at most e = kHalfRounding * sum |q k| / sqrt(head size), and
// d output / d s = p (v - output), where p is the position's probability. Rounding a value moves
// the output by at most kHalfRounding * p |v|. The tolerance is the sum of these, and the slack.
Expected attend(const Vector& query, const Matrix& keys, const Matrix& values) {
  const double scale = 1 / std::sqrt(query.size());
  Vector weights(keys.size()), score_errors(keys.size());
  for (size_t j = 0; j < keys.size(); ++j) {
    for (size_t i = 0; i < query.size(); ++i) {
      const double term = scale * query[i] * keys[j][i];
      weights[j] += term;
      score_errors[j] += kHalfRounding * std::abs(term);
    }
  }
  const double top = *std::max_element(weights.begin(), weights.end());
  double total = 0;
  for (double& weight : weights) total += weight = std::exp(weight - top);
  for (double& weight : weights) weight /= total;

  Expected expected{times(weights, values), Vector(query.size(), kSlack)};
  for (size_t j = 0; j < keys.size(); ++j) {
    for (size_t i = 0; i < query.size(); ++i) {
      const double value = values[j][i];
      expected.tolerance[i] +=
          weights[j] * (score_errors[j] * std::abs(value - expected.output[i]) +
                        kHalfRounding * std::abs(value));
    }
  }
  return expected;
}

struct Verifier {
  const Sizes& sizes;
  const Model& model;
  const Prompts& prompts;
  const Decoded& decoded;
  double scale;
  Errors errors;

  int token(int sequence, int position) const {
    const int token = decoded.tokens[static_cast<size_t>(sequence) * sizes.capacity + position];
    if (token >= 0 && token < kVocabulary) return token;
    throw example::error("mismatch in sequence ", sequence, ": no token at position ", position);
  }

  Vector embed(int sequence, int position) const {
    const __half* word = &model.embedding[token(sequence, position) * sizes.width()];
    const __half* place = &model.positions[position * sizes.width()];
    Vector hidden(sizes.width());
    for (size_t i = 0; i < hidden.size(); ++i) {
      hidden[i] = static_cast<double>(__half2float(word[i])) + __half2float(place[i]);
    }
    return hidden;
  }

  const float* attention(int sequence, int step) const {
    return &decoded.attention[sizes.width() * (step * sizes.batch + sequence)];
  }

  void compare(int sequence, int step, int head, const Expected& expected) {
    const float* found = attention(sequence, step) + head * sizes.head_size;
    for (int i = 0; i < sizes.head_size; ++i) {
      const double error = std::abs(found[i] - expected.output[i]);
      const double tolerance = scale * expected.tolerance[i];
      if (!(error <= tolerance)) {  // so that a NaN fails
        throw example::error("mismatch in sequence ", sequence, ", step ", step, ", head ", head,
                             ", element ", i, ": ", found[i], " is ", error, " from ",
                             expected.output[i], ", with a tolerance of ", tolerance);
      }
      errors.absolute = std::max(errors.absolute, error);
      errors.share_of_tolerance = std::max(errors.share_of_tolerance, error / tolerance);
    }
  }

  void check_head(int head) {
    const auto weights = [&](int part) {
      return to_matrix(model.projection, 3 * sizes.width(),
                       part * sizes.width() + head * sizes.head_size, sizes.head_size);
    };
    const Matrix to_query = weights(0), to_key = weights(1), to_value = weights(2);
    for (int sequence = 0; sequence < sizes.batch; ++sequence) {
      const int first_query = prompts.lengths[sequence] - 1;
      Matrix keys, values;
      for (int position = 0; position < first_query + sizes.steps; ++position) {
        const Vector hidden = embed(sequence, position);
        keys.push_back(times(hidden, to_key));
        values.push_back(times(hidden, to_value));
        if (position < first_query) continue;
        compare(sequence, position - first_query, head,
                attend(times(hidden, to_query), keys, values));
      }
    }
  }

  // This starts from the device's attention, which has passed by now, and takes any token that is
  // within the slack of the best: a near tie may go either way.
  void check_tokens() const {
    const Matrix unembedding = to_matrix(model.unembedding, kVocabulary, 0, kVocabulary);
    for (int sequence = 0; sequence < sizes.batch; ++sequence) {
      for (int step = 0; step < sizes.steps; ++step) {
        const int position = prompts.lengths[sequence] - 1 + step;
        Vector hidden = embed(sequence, position);
        for (size_t i = 0; i < hidden.size(); ++i) hidden[i] += attention(sequence, step)[i];
        const Vector logits = times(hidden, unembedding);
        const auto best = std::max_element(logits.begin(), logits.end());
        const int chosen = token(sequence, position + 1);
        if (*best - logits[chosen] <= scale * kSlack) continue;
        throw example::error("mismatch in sequence ", sequence, ", step ", step, ": token ", chosen,
                             " was chosen, but the best is ", best - logits.begin());
      }
    }
  }
};

}  // namespace

Errors verify(const Sizes& sizes, const Model& model, const Prompts& prompts,
              const Decoded& decoded, double scale) {
  Verifier verifier{sizes, model, prompts, decoded, scale, {}};
  for (int head = 0; head < sizes.heads; ++head) verifier.check_head(head);
  verifier.check_tokens();
  return verifier.errors;
}

// A language model of one attention layer, a batch of prompts for it, and what decoding gives.
// All arrays are in C order.
#pragma once

#include <cuda_fp16.h>

#include <cstddef>
#include <vector>

constexpr int kVocabulary = 256;
constexpr int kMaxHeadSize = 256;
constexpr int kMaxBatch = 1024;

struct Sizes {
  int batch, heads, head_size, steps;
  int capacity;  // the positions that each sequence has room for

  __host__ __device__ size_t width() const { return static_cast<size_t>(heads) * head_size; }
  size_t cache_elements() const { return width() * batch * capacity; }
};

struct Model {
  std::vector<__half> embedding;    // [kVocabulary][width]
  std::vector<__half> positions;    // [capacity][width], added to a token's embedding
  std::vector<__half> projection;   // [width][3][heads][head_size]: to query, key and value
  std::vector<__half> unembedding;  // [width][kVocabulary]
};

struct Prompts {
  std::vector<int> lengths;  // [batch]
  std::vector<int> tokens;   // [batch][capacity], with -1 past the end of each sequence
};

struct Decoded {
  std::vector<int> tokens;           // those of the prompts, each followed by `steps` more
  std::vector<float> attention;      // [steps][batch][width]
  std::vector<__half> keys, values;  // [batch][heads][capacity][head_size], NaN where unused
};

// Decodes greedily on the device, with a cache.
Decoded decode(const Sizes& sizes, const Model& model, const Prompts& prompts);

// The largest errors in the attention's output.
struct Errors {
  double absolute = 0;
  double share_of_tolerance = 0;
};

// Recomputes every step on the host, in double precision and from the tokens alone. Throws at the
// first result that is further off than `scale` times its tolerance.
Errors verify(const Sizes& sizes, const Model& model, const Prompts& prompts,
              const Decoded& decoded, double scale);

// Fills a half-precision key-value cache from the prompts, then decodes over it. Arithmetic is in
// single precision. The host only launches kernels: each step finds its token on the device.
#include <algorithm>
#include <cmath>

#include "../common/device_memory.h"
#include "model.h"

using example::blocks_for;
using example::check;
using example::DeviceArray;

namespace {

constexpr int kWarpSize = 32, kWarps = 4, kThreads = kWarps * kWarpSize;
constexpr unsigned kAllLanes = 0xffffffff;
constexpr int kRowsPerThread = 4;                   // of a matrix product
constexpr int kPerLane = kMaxHeadSize / kWarpSize;  // elements of a head
constexpr int kMaxRows = kMaxBatch;                 // tokens that go through the model at once

enum Part { kQuery, kKey, kValue, kParts };

struct Place {
  int sequence, position;
};

// The tokens that go through the model together, one to a row of the activations.
struct Rows {
  const Place* places;
  int count;
  int step;  // how far they have moved on from `places`

  __device__ Place operator[](int row) const {
    return {places[row].sequence, places[row].position + step};
  }
};

__device__ size_t token_index(const Sizes& sizes, Place place) {
  return static_cast<size_t>(place.sequence) * sizes.capacity + place.position;
}

// A head's positions lie together, in the order in which attention reads them.
__device__ size_t cache_index(const Sizes& sizes, int sequence, int head, int position) {
  return ((static_cast<size_t>(sequence) * sizes.heads + head) * sizes.capacity + position) *
         sizes.head_size;
}

__device__ size_t projected_index(const Sizes& sizes, int row, Part part, int head) {
  return (row * kParts + part) * sizes.width() + head * sizes.head_size;
}

// A block for each row.
__global__ void embed(Sizes sizes, Rows rows, const int* tokens, const __half* embedding,
                      const __half* positions, float* hidden) {
  const Place place = rows[blockIdx.x];
  const int token = tokens[token_index(sizes, place)];
  const size_t width = sizes.width();
  for (int i = threadIdx.x; i < width; i += kThreads) {
    hidden[blockIdx.x * width + i] = __half2float(embedding[token * width + i]) +
                                     __half2float(positions[place.position * width + i]);
  }
}

// out = in * weights. A thread has one column of several rows, which share each load of a weight.
__global__ void multiply(const float* __restrict__ in, const __half* __restrict__ weights,
                         float* __restrict__ out, int rows, int depth, int columns) {
  const int column = blockIdx.x * kThreads + threadIdx.x;
  const int first_row = blockIdx.y * kRowsPerThread;
  if (column >= columns) return;
  float sums[kRowsPerThread] = {};
  for (int k = 0; k < depth; ++k) {
    const float weight = __half2float(weights[k * columns + column]);
    for (int r = 0; r < kRowsPerThread; ++r) {
      sums[r] += in[min(first_row + r, rows - 1) * depth + k] * weight;
    }
  }
  for (int r = 0; r < kRowsPerThread; ++r) {
    if (first_row + r < rows) out[(first_row + r) * columns + column] = sums[r];
  }
}

// Rounds keys and values into the cache. A block for each row, and a warp for each head in turn.
__global__ void store(Sizes sizes, Rows rows, const float* projected, __half* keys,
                      __half* values) {
  const Place place = rows[blockIdx.x];
  for (int head = threadIdx.x / kWarpSize; head < sizes.heads; head += kWarps) {
    const float* key = projected + projected_index(sizes, blockIdx.x, kKey, head);
    const float* value = projected + projected_index(sizes, blockIdx.x, kValue, head);
    const size_t start = cache_index(sizes, place.sequence, head, place.position);
    for (int i = threadIdx.x % kWarpSize; i < sizes.head_size; i += kWarpSize) {
      keys[start + i] = __float2half(key[i]);
      values[start + i] = __float2half(value[i]);
    }
  }
}

__device__ float warp_sum(float value) {
  for (int distance = kWarpSize / 2; distance > 0; distance /= 2) {
    value += __shfl_xor_sync(kAllLanes, value, distance);
  }
  return value;
}

// A softmax over some of the positions, not yet normalised. Weights are exp(score - top), so none
// overflows.
struct Partial {
  float top;                // the highest score
  float total;              // of the weights
  float sum[kMaxHeadSize];  // of the weighted values
};

// One warp's pass over every kWarps-th position from `first` to `last`. No score is kept: when
// `top` rises, the sums so far are scaled down to match. Lanes share out the head's elements.
__device__ void attend_to_share(const float* query, const __half* keys, const __half* values,
                                int head_size, int first, int last, Partial& result) {
  const int lane = threadIdx.x % kWarpSize;
  const auto for_own_elements = [&](auto work) {
#pragma unroll  // so that the arrays stay in registers
    for (int own = 0; own < kPerLane; ++own) {
      const int i = own * kWarpSize + lane;
      if (i < head_size) work(own, i);
    }
  };
  float scaled_query[kPerLane] = {}, sum[kPerLane] = {};
  float top = -INFINITY, total = 0;
  for_own_elements([&](int own, int i) { scaled_query[own] = query[i] * rsqrtf(head_size); });
  for (int position = first; position <= last; position += kWarps) {
    const __half* key = keys + position * head_size;
    const __half* value = values + position * head_size;
    float product = 0;
    for_own_elements([&](int own, int i) { product += scaled_query[own] * __half2float(key[i]); });
    const float score = warp_sum(product);
    const float new_top = fmaxf(top, score);
    const float shrink = expf(top - new_top), weight = expf(score - new_top);
    top = new_top;
    total = total * shrink + weight;
    for_own_elements(
        [&](int own, int i) { sum[own] = sum[own] * shrink + weight * __half2float(value[i]); });
  }
  for_own_elements([&](int own, int i) { result.sum[i] = sum[own]; });
  if (lane == 0) {
    result.top = top;
    result.total = total;
  }
}

// Element i of the whole softmax's result. A warp that had no position has a weight of 0.
__device__ float merge(const Partial (&partials)[kWarps], int i) {
  float top = -INFINITY, total = 0, sum = 0;
  for (const Partial& partial : partials) top = fmaxf(top, partial.top);
  for (const Partial& partial : partials) {
    const float weight = expf(partial.top - top);
    total += weight * partial.total;
    sum += weight * partial.sum[i];
  }
  return sum / total;
}

// Attention over the cache, up to and including each row's own position. The result is also added
// to `hidden`. The grid is (rows, heads).
__global__ void attend(Sizes sizes, Rows rows, const float* projected, const __half* keys,
                       const __half* values, float* attention, float* hidden) {
  __shared__ Partial partials[kWarps];
  const int row = blockIdx.x, head = blockIdx.y, warp = threadIdx.x / kWarpSize;
  const Place place = rows[row];
  const size_t start = cache_index(sizes, place.sequence, head, 0);
  attend_to_share(projected + projected_index(sizes, row, kQuery, head), keys + start,
                  values + start, sizes.head_size, warp, place.position, partials[warp]);
  __syncthreads();
  for (int i = threadIdx.x; i < sizes.head_size; i += kThreads) {
    const size_t at = row * sizes.width() + head * sizes.head_size + i;
    const float result = merge(partials, i);
    attention[at] = result;
    hidden[at] += result;
  }
}

// Appends the token with the highest logit; of equals, the first. A block of one warp for each row.
__global__ void choose_token(Sizes sizes, Rows rows, const float* logits, int* tokens) {
  logits += blockIdx.x * kVocabulary;
  int best = threadIdx.x;
  const auto consider = [&](int token) {
    if (logits[token] > logits[best] || (logits[token] == logits[best] && token < best)) {
      best = token;
    }
  };
  for (int token = best + kWarpSize; token < kVocabulary; token += kWarpSize) consider(token);
  for (int distance = kWarpSize / 2; distance > 0; distance /= 2) {
    consider(__shfl_xor_sync(kAllLanes, best, distance));
  }
  if (threadIdx.x == 0) tokens[token_index(sizes, rows[blockIdx.x]) + 1] = best;
}

class Decoder {
 public:
  Decoder(const Sizes& sizes, const Model& model, const std::vector<int>& tokens)
      : sizes_(sizes),
        embedding_(model.embedding),
        positions_(model.positions),
        projection_(model.projection),
        unembedding_(model.unembedding),
        tokens_(tokens) {
    // All ones is a NaN: a read past the end of a sequence cannot go unnoticed.
    check(cudaMemset(keys_.data(), 0xff, keys_.bytes()));
    check(cudaMemset(values_.data(), 0xff, values_.bytes()));
  }

  void add_to_cache(Rows rows) {
    embed<<<rows.count, kThreads>>>(sizes_, rows, tokens_.data(), embedding_.data(),
                                    positions_.data(), hidden_.data());
    multiply_hidden(rows, projection_, projected_);
    store<<<rows.count, kThreads>>>(sizes_, rows, projected_.data(), keys_.data(), values_.data());
    check(cudaGetLastError());
  }

  // `rows` has the last token of each sequence.
  void take_step(Rows rows) {
    add_to_cache(rows);
    attend<<<dim3(rows.count, sizes_.heads), kThreads>>>(
        sizes_, rows, projected_.data(), keys_.data(), values_.data(),
        attention_.data() + sizes_.width() * sizes_.batch * rows.step, hidden_.data());
    multiply_hidden(rows, unembedding_, logits_);
    choose_token<<<rows.count, kWarpSize>>>(sizes_, rows, logits_.data(), tokens_.data());
    check(cudaGetLastError());
  }

  Decoded download() const {
    return {tokens_.download(), attention_.download(), keys_.download(), values_.download()};
  }

 private:
  void multiply_hidden(Rows rows, const DeviceArray<__half>& weights, DeviceArray<float>& out) {
    const int depth = sizes_.width(), columns = weights.size() / depth;
    const dim3 grid(blocks_for(columns, kThreads), blocks_for(rows.count, kRowsPerThread));
    multiply<<<grid, kThreads>>>(hidden_.data(), weights.data(), out.data(), rows.count, depth,
                                 columns);
  }

  Sizes sizes_;
  DeviceArray<__half> embedding_, positions_, projection_, unembedding_;
  DeviceArray<int> tokens_;
  DeviceArray<__half> keys_{sizes_.cache_elements()}, values_{sizes_.cache_elements()};
  DeviceArray<float> hidden_{sizes_.width() * kMaxRows};
  DeviceArray<float> projected_{sizes_.width() * kParts * kMaxRows};
  DeviceArray<float> logits_{static_cast<size_t>(kVocabulary) * sizes_.batch};
  DeviceArray<float> attention_{sizes_.width() * sizes_.batch * sizes_.steps};
};

}  // namespace

Decoded decode(const Sizes& sizes, const Model& model, const Prompts& prompts) {
  // A prompt's last token is left to the first step. The others are packed, with no padding.
  std::vector<Place> last, earlier;
  for (int sequence = 0; sequence < sizes.batch; ++sequence) {
    const int end = prompts.lengths[sequence] - 1;
    for (int position = 0; position < end; ++position) earlier.push_back({sequence, position});
    last.push_back({sequence, end});
  }
  const DeviceArray<Place> last_places(last), earlier_places(earlier);

  Decoder decoder(sizes, model, prompts.tokens);
  const int count = earlier.size();
  for (int first = 0; first < count; first += kMaxRows) {
    decoder.add_to_cache({earlier_places.data() + first, std::min(kMaxRows, count - first), 0});
  }
  for (int step = 0; step < sizes.steps; ++step) {
    decoder.take_step({last_places.data(), sizes.batch, step});
  }
  return decoder.download();
}

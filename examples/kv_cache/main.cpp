// Decodes a batch of prompts with a key-value cache, and checks the result without one.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <list>
#include <random>

#include "../common/command_line.h"
#include "../common/lists.h"
#include "../common/npy.h"
#include "../common/output_file.h"
#include "model.h"

using example::error;

namespace {

constexpr const char* kUsage = R"(usage: kv_cache [OPTION...]

Fills a half-precision key-value cache from random prompts, decodes over it with a random model,
and checks the result against a double-precision recomputation that uses no cache.

  --lengths A,B,...  the length of each prompt (default: 37,5,120,1)
  --heads N          attention heads (default: 4)
  --head-size N      elements in a head, up to 256 (default: 64)
  --steps N          tokens to add to each prompt (default: 16)
  --seed N           for the weights and the prompts (default: 1)
  --save FOLDER      write the weights, tokens, cache and attention there, as .npy files
  --tolerance X      multiply the check's tolerance by X (default: 1)
  --no-verify        skip the check
)";

constexpr int kMaxLength = 65536;
constexpr size_t kMaxWidth = 4096;
constexpr size_t kMaxCacheElements = size_t{1} << 28;  // of keys, and again of values

struct Settings {
  std::vector<int> lengths{37, 5, 120, 1};
  int heads = 4, head_size = 64, steps = 16;
  uint64_t seed = 1;
  std::string folder;
  double tolerance = 1;
  bool skip_check = false;
};

Settings parse_settings(int argc, char** argv) {
  Settings settings;
  const std::vector<std::string> rest = example::parse_command_line(
      argc, argv, kUsage,
      {example::list_option("lengths", settings.lengths, 1, kMaxLength),
       example::number_option("heads", settings.heads, 1, kMaxWidth),
       example::number_option("head-size", settings.head_size, 1, kMaxHeadSize),
       example::number_option("steps", settings.steps, 1, kMaxLength),
       example::number_option("seed", settings.seed, 0, UINT64_MAX),
       example::text_option("save", settings.folder),
       example::number_option("tolerance", settings.tolerance, 0, 1000),
       example::flag("no-verify", settings.skip_check)});
  if (!rest.empty()) throw error("unexpected argument '", rest[0], "'; see --help");
  return settings;
}

Sizes checked_sizes(const Settings& settings) {
  const std::vector<int>& lengths = settings.lengths;
  const Sizes sizes{static_cast<int>(lengths.size()), settings.heads, settings.head_size,
                    settings.steps,
                    *std::max_element(lengths.begin(), lengths.end()) + settings.steps};
  if (sizes.batch > kMaxBatch) {
    throw error("--lengths has ", sizes.batch, " prompts; the limit is ", kMaxBatch);
  }
  if (sizes.width() > kMaxWidth) {
    throw error("--heads times --head-size is ", sizes.width(), "; the limit is ", kMaxWidth);
  }
  if (sizes.cache_elements() > kMaxCacheElements) {
    throw error("the cache would be over the limit of 1 GiB: prompts x positions x width is ",
                sizes.batch, " x ", sizes.capacity, " x ", sizes.width(), ", at 4 bytes each");
  }
  return sizes;
}

// Uniform about 0. The standard's distributions are avoided: they differ between libraries.
std::vector<__half> random_weights(size_t count, double variance, std::mt19937_64& random) {
  const double reach = std::sqrt(3 * variance);
  std::vector<__half> weights(count);
  for (__half& weight : weights) {
    weight = __float2half(static_cast<float>(((random() >> 11) * 0x1p-52 - 1) * reach));
  }
  return weights;
}

// The variances give the elements of every activation, and the scores, a variance near 1.
Model random_model(const Sizes& sizes, std::mt19937_64& random) {
  const size_t width = sizes.width();
  return {random_weights(kVocabulary * width, 0.5, random),
          random_weights(sizes.capacity * width, 0.5, random),
          random_weights(width * 3 * width, 1.0 / width, random),
          random_weights(width * kVocabulary, 1.0 / width, random)};
}

Prompts random_prompts(const Sizes& sizes, const std::vector<int>& lengths,
                       std::mt19937_64& random) {
  Prompts prompts{lengths, std::vector<int>(lengths.size() * sizes.capacity, -1)};
  for (size_t sequence = 0; sequence < lengths.size(); ++sequence) {
    std::generate_n(&prompts.tokens[sequence * sizes.capacity], lengths[sequence],
                    [&] { return random() % kVocabulary; });
  }
  return prompts;
}

void print_tokens(const Sizes& sizes, const Prompts& prompts, const Decoded& decoded) {
  for (int sequence = 0; sequence < sizes.batch; ++sequence) {
    const int length = prompts.lengths[sequence];
    std::printf("prompt %d, length %d:", sequence, length);
    for (int step = 0; step < sizes.steps; ++step) {
      std::printf(" %d", decoded.tokens[sequence * sizes.capacity + length + step]);
    }
    std::printf("\n");
  }
}

void save(const std::string& folder, const Sizes& sizes, const Model& model, const Prompts& prompts,
          const Decoded& decoded) {
  std::list<example::OutputFile> files;  // none replaces an older file until all are written
  const auto write = [&](const char* name, const char* dtype, const example::Shape& shape,
                         const auto& elements) {
    example::OutputFile& file = files.emplace_back(folder + "/" + name + ".npy");
    example::write_npy(file.stream(), dtype, shape, elements);
    if (!file.stream().flush()) throw error("cannot write ", folder, "/", name, ".npy");
  };
  const int64_t width = sizes.width();
  const example::Shape cache{sizes.batch, sizes.heads, sizes.capacity, sizes.head_size};
  write("embedding", "<f2", {kVocabulary, width}, model.embedding);
  write("positions", "<f2", {sizes.capacity, width}, model.positions);
  write("projection", "<f2", {width, 3, sizes.heads, sizes.head_size}, model.projection);
  write("unembedding", "<f2", {width, kVocabulary}, model.unembedding);
  write("lengths", "<i4", {sizes.batch}, prompts.lengths);
  write("tokens", "<i4", {sizes.batch, sizes.capacity}, decoded.tokens);
  write("keys", "<f2", cache, decoded.keys);
  write("values", "<f2", cache, decoded.values);
  write("attention", "<f4", {sizes.steps, sizes.batch, sizes.heads, sizes.head_size},
        decoded.attention);
  for (example::OutputFile& file : files) file.commit();
}

void run(const Settings& settings) {
  const Sizes sizes = checked_sizes(settings);
  if (!settings.folder.empty()) std::filesystem::create_directories(settings.folder);
  std::mt19937_64 random(settings.seed);
  const Model model = random_model(sizes, random);
  const Prompts prompts = random_prompts(sizes, settings.lengths, random);

  const Decoded decoded = decode(sizes, model, prompts);
  print_tokens(sizes, prompts, decoded);
  // Before the check, so that a mismatch can be looked into.
  if (!settings.folder.empty()) save(settings.folder, sizes, model, prompts, decoded);
  if (settings.skip_check) return;
  const Errors errors = verify(sizes, model, prompts, decoded, settings.tolerance);
  std::printf("verified without a cache: errors reach %.1e, and %.0f%% of their tolerance\n",
              errors.absolute, 100 * errors.share_of_tolerance);
}

}  // namespace

int main(int argc, char** argv) {
  return example::report_errors("kv_cache", [&] { run(parse_settings(argc, argv)); });
}

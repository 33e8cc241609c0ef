// Finds sets of columns of a sparse matrix that add up to zero, modulo 2.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <optional>

#include "../common/command_line.h"
#include "../common/output_file.h"
#include "matrix_market.h"
#include "null_space.h"
#include "solver.h"

namespace lanczos {
namespace {

constexpr const char* kUsage = R"(Usage: lanczos A.mtx --out X.mtx [OPTION...]
       lanczos --generate COLUMNS [OPTION...]

Finds independent vectors x with A x = 0 over GF(2), by block Lanczos.

  --out FILE          write the vectors, as the columns of a Matrix Market file
  --dependencies N    how many to find, if there are so many (64)
  --seed N            of the random start, and of a generated matrix (1)
  --kernels FILE      take the dense kernels from this PTX module
  --cuda-aware-mpi    pass device pointers to MPI
  --quiet             show no progress

  --generate COLUMNS  make a matrix that is shaped like a sieve's
  --weight N          its average entries in a column (50)
  --excess N          how many more columns it has than rows (100)
  --save-matrix FILE  write it
)";

constexpr unsigned kMostBreakdowns = 5;

struct Settings {
  std::string input, out, kernels, save_matrix;
  uint32_t dependencies = 64, generate = 0, weight = 50, excess = 100;
  uint64_t seed = 1;
  bool cuda_aware_mpi = false, quiet = false;
};

bool are_one_file(const std::filesystem::path& a, const std::filesystem::path& b) {
  std::error_code missing;
  return a.lexically_normal() == b.lexically_normal() || equivalent(a, b, missing);
}

Settings parse_settings(int argc, char** argv, bool is_root) {
  using namespace example;
  Settings settings;
  const std::vector<std::string> files = parse_command_line(
      argc, argv, is_root ? kUsage : "",
      {text_option("out", settings.out),
       number_option("dependencies", settings.dependencies, 1, 1024),
       number_option("seed", settings.seed, 0, UINT64_MAX),
       text_option("kernels", settings.kernels), flag("cuda-aware-mpi", settings.cuda_aware_mpi),
       flag("quiet", settings.quiet),
       number_option("generate", settings.generate, 1, kLargestCount),
       number_option("weight", settings.weight, 1, 10000),
       number_option("excess", settings.excess, 0, kLargestCount),
       text_option("save-matrix", settings.save_matrix)});
  if (files.size() != (settings.generate > 0 ? 0 : 1)) {
    throw error("give either one matrix file or --generate; see --help");
  }
  if (!files.empty()) {
    settings.input = files[0];
    if (settings.out.empty()) throw error("name a file for the result, with --out");
    if (!settings.save_matrix.empty()) throw error("--save-matrix needs --generate");
  }
  const std::string& matrix = files.empty() ? settings.save_matrix : settings.input;
  if (!matrix.empty() && are_one_file(matrix, settings.out)) {
    throw error("--out would overwrite the matrix, ", matrix);
  }
  settings.quiet |= !is_root;
  return settings;
}

Coordinates load_matrix(const Settings& settings) {
  if (settings.generate == 0) return read_matrix_market(settings.input);
  std::mt19937_64 random(~settings.seed);
  const uint32_t rows = settings.generate - std::min(settings.excess, settings.generate);
  Coordinates matrix = sieve_matrix(rows, settings.generate, settings.weight, random);
  if (!settings.save_matrix.empty()) write_matrix_market(settings.save_matrix, matrix);
  return matrix;
}

// A line for each tenth of the way, and at least one a minute.
class Progress {
 public:
  explicit Progress(uint32_t dimensions) : dimensions_(std::max(dimensions, 1U)) {}

  void show(uint32_t solved) {
    const double seconds = std::chrono::duration<double>(Clock::now() - start_).count();
    const double done = 1.0 * solved / dimensions_;
    if (done < shown_done_ + 0.1 && seconds < shown_seconds_ + 60) return;
    std::fprintf(stderr, "%3.0f%%  %u dimensions in %.1f s, about %.0f s to go\n", 100 * done,
                 solved, seconds, seconds * (1 - done) / done);
    shown_done_ = done;
    shown_seconds_ = seconds;
  }

 private:
  using Clock = std::chrono::steady_clock;

  uint32_t dimensions_;
  Clock::time_point start_ = Clock::now();
  double shown_done_ = 0, shown_seconds_ = 0;
};

// Runs the solver until the root has enough. The other ranks have no columns, and get nothing.
Lines find_dependencies(const Lines& columns, const Settings& settings, Ranks& ranks, Gpu& gpu) {
  Solver solver(columns, ranks, gpu, settings.cuda_aware_mpi);
  NullSpace found(columns.length, columns.count(), settings.dependencies);
  std::mt19937_64 random(settings.seed);
  enum Verdict : uint32_t { kComplete, kNeedsMore, kBrokeDown };
  for (unsigned breakdowns = 0;;) {
    Progress progress(std::min(columns.length, columns.count()));
    const Candidates candidates = solver.run(random, [&](uint32_t solved) {
      if (!settings.quiet) progress.show(solved);
    });
    uint32_t verdict = kComplete;
    ranks.together([&] {
      if (!ranks.is_root()) return;
      const bool went_well = found.add(candidates.vectors, candidates.products);
      if (found.is_complete()) return;
      verdict = went_well ? kNeedsMore : kBrokeDown;
      if (!went_well && ++breakdowns == kMostBreakdowns) {
        throw example::error("the iteration broke down ", breakdowns, " times; try another --seed");
      }
      if (settings.quiet) return;
      std::fprintf(stderr, "%u dependencies so far; %s\n", found.size(),
                   went_well ? "running again" : "breakdown, restarting with the matrix scrambled");
    });
    ranks.broadcast(&verdict, 1);
    if (verdict == kComplete) return found.dependencies();
    if (verdict == kBrokeDown) solver.scramble(random);
  }
}

// The root's part: the matrix that comes in, and the result that goes out.
class Job {
 public:
  Job(const Settings& settings, int ranks) : wanted_(settings.dependencies), out_(settings.out) {
    // Only a trial: a draft that stayed open would be left behind if a long run were killed.
    if (!out_.empty() && !std::filesystem::is_fifo(out_)) const example::OutputFile trial(out_);
    Coordinates matrix = load_matrix(settings);
    const uint32_t rows = matrix.rows;
    original_count_ = matrix.columns;
    matrix_ = compact(std::move(matrix), wanted_);
    if (settings.quiet) return;
    std::fprintf(stderr, "%u x %u matrix with %zu ones, on %d rank%s\n", rows, original_count_,
                 columns().indices.size(), ranks, ranks == 1 ? "" : "s");
  }

  const Lines& columns() const { return matrix_.columns; }

  void finish(const Lines& vectors) {
    const uint32_t count = vectors.count();
    if (count == 0) throw example::error("the columns are independent: only x = 0 has A x = 0");
    verify(columns(), vectors);
    if (!out_.empty()) write_matrix_market(out_, in_original_columns(vectors));
    std::fprintf(stderr, "found %u independent dependenc%s, verified on the host%s\n", count,
                 count == 1 ? "y" : "ies", count < wanted_ ? "; there are no more" : "");
  }

 private:
  Coordinates in_original_columns(const Lines& vectors) const {
    Coordinates result{original_count_, vectors.count(), {}};
    for (uint32_t i = 0; i < vectors.count(); ++i) {
      for (uint32_t j = vectors.starts[i]; j < vectors.starts[i + 1]; ++j) {
        result.entries.push_back({matrix_.original_columns[vectors.indices[j]], i});
      }
    }
    return result;
  }

  uint32_t wanted_, original_count_;
  std::string out_;
  CompactMatrix matrix_;
};

void run(int argc, char** argv, Ranks& ranks) {
  Settings settings;
  std::optional<Gpu> gpu;
  std::optional<Job> job;
  ranks.together([&] {
    settings = parse_settings(argc, argv, ranks.is_root());
    gpu.emplace(ranks.rank_on_this_machine(), settings.kernels);
  });
  ranks.together([&] {
    if (ranks.is_root()) job.emplace(settings, ranks.size());
  });
  const Lines none;
  const Lines vectors = find_dependencies(job ? job->columns() : none, settings, ranks, *gpu);
  ranks.together([&] {
    if (job) job->finish(vectors);
  });
}

}  // namespace
}  // namespace lanczos

int main(int argc, char** argv) {
  static lanczos::Ranks ranks;  // static, so that exit() ends MPI too
  const int status = example::report_errors("lanczos", [&] { lanczos::run(argc, argv, ranks); });
  if (status != EXIT_SUCCESS) ranks.abort();
  return status;
}

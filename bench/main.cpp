// Times each workload's kernels beside its twin in plain C++, and checks that they agree.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include "workload.h"

namespace bench {
namespace {

struct Request {
  int runs = 5;
  std::vector<std::string> names;
};

struct Times {
  double twin = INFINITY;
  double first_launch = 0;  // with compilation
  double launch = INFINITY;
};

[[noreturn]] void exit_with_usage(std::FILE* stream, int status) {
  std::fputs("Usage: bench [--runs N] [WORKLOAD...]\n\nWorkloads:\n", stream);
  for (const auto& [name, entry] : workloads()) {
    std::fprintf(stream, "  %-13s %s\n", name.c_str(), entry.exercises);
  }
  std::exit(status);
}

Request parse_request(const std::vector<std::string>& words) {
  Request request;
  for (size_t i = 0; i < words.size(); ++i) {
    if (words[i] == "--help") exit_with_usage(stdout, 0);
    if (words[i] == "--runs" && i + 1 < words.size()) {
      request.runs = static_cast<int>(std::strtol(words[++i].c_str(), nullptr, 10));
    } else {
      request.names.push_back(words[i]);
    }
  }
  const auto is_known = [](const std::string& name) { return workloads().contains(name); };
  if (request.runs < 1 || !std::ranges::all_of(request.names, is_known)) exit_with_usage(stderr, 2);
  if (request.names.empty()) {
    for (const auto& [name, entry] : workloads()) request.names.push_back(name);
  }
  return request;
}

template <class Work>
double milliseconds(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
      .count();
}

// The two take turns, so that a busy spell on the machine slows both.
Times measure(Workload& workload, int runs) {
  const auto launch = [&] {
    workload.launch();
    check(cuCtxSynchronize());
  };
  Times times{.first_launch = milliseconds(launch)};
  for (int run = 0; run < runs; ++run) {
    times.twin = std::min(times.twin, milliseconds([&] { workload.run_twin(); }));
    times.launch = std::min(times.launch, milliseconds(launch));
  }
  return times;
}

void run(const Request& request) {
  start_driver();
  std::printf("Milliseconds, the best of %d. The twin is plain C++ on one thread.\n\n",
              request.runs);
  std::printf("%-14s %9s %9s %9s %13s\n", "workload", "twin", "kernels", "speed-up",
              "first launch");
  double log_sum = 0;
  for (const std::string& name : request.names) {
    restart_random_numbers();
    const std::unique_ptr<Workload> workload = workloads().at(name).make();
    const Times times = measure(*workload, request.runs);
    if (!workload->agrees()) throw std::runtime_error(name + " disagrees with its twin");
    const double ratio = times.twin / times.launch;
    log_sum += std::log(ratio);
    std::printf("%-14s %9.2f %9.2f %8.2fx %13.1f\n", name.c_str(), times.twin, times.launch, ratio,
                times.first_launch);
    std::fflush(stdout);
  }
  std::printf("%-34s %8.2fx\n", "geometric mean", std::exp(log_sum / request.names.size()));
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  try {
    bench::run(bench::parse_request({argv + 1, argv + argc}));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "bench: %s\n", error.what());
    return 1;
  }
  return 0;
}

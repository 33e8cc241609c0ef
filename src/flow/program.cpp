#include "flow/program.h"

#include <fmt/core.h>

#include <algorithm>

#include "flow/limits.h"
#include "flow/lower.h"
#include "flow/passes.h"

namespace softwarp::flow {
namespace {

u32 local_stride_of(const Survey& survey, u64 local_bytes) {
  u64 alignment = 16;
  for (const auto& [function, frame] : survey.frames) {
    alignment = std::max(alignment, frame.alignment);
  }
  return std::min<u64>(round_up(local_bytes, alignment), UINT32_MAX);
}

void check_size(std::string_view what, u64 bytes, u64 most) {
  if (bytes <= most) return;
  throw LimitExceeded(fmt::format("{} bytes of {}, and the limit is {}", bytes, what, most));
}

}  // namespace

u64 Program::instruction_count() const {
  u64 count = 0;
  for (const Block& block : graph.blocks) count += block.code.size();
  return count;
}

Program prepare(const ptx::Module& module, const ptx::Function& kernel) {
  const Survey survey = survey_kernel(module, kernel);
  Program program{survey.summary};
  if (!survey.summary.obstacles.empty()) {
    program.summary.local_bytes = survey.frames.at(&kernel).bytes;
    return program;
  }
  try {
    auto [graph, local_bytes] = lower(module, kernel, survey);
    program.summary.local_bytes = local_bytes;
    program.local_stride = local_stride_of(survey, local_bytes);
    check_size("parameters", program.summary.parameter_bytes, kMaxParameterBytes);
    check_size("shared memory", program.summary.shared_bytes, kMaxSharedPerBlock);
    check_size("local memory", program.local_stride, kMaxLocalPerThread);

    simplify_branches(graph);
    const std::vector<Loop> loops = order_blocks(graph);
    propagate_copies(graph);
    remove_dead_code(graph);
    find_polling_loops(graph, loops);
    initialise_registers(graph);

    program.liveness = Liveness(graph);
    program.summary.live_registers = program.liveness.peak_words(graph);
    program.polls = std::ranges::any_of(graph.blocks, &Block::polls);
    program.graph = std::move(graph);
  } catch (const LimitExceeded& limit) {
    program.summary.obstacles.push_back(ptx::make_diagnostic(
        *module.source, kernel.location, fmt::format("the kernel has {}", limit.what())));
  }
  return program;
}

Summary summarise(const ptx::Module& module, const ptx::Function& kernel) {
  return prepare(module, kernel).summary;
}

}  // namespace softwarp::flow

#include "flow/program.h"

#include <fmt/core.h>

#include <algorithm>

#include "flow/limits.h"
#include "flow/lower.h"
#include "flow/passes.h"
#include "flow/system_calls.h"

namespace softwarp::flow {
namespace {

void check_size(std::string_view what, u64 bytes, u64 most) {
  if (bytes <= most) return;
  throw LimitExceeded(fmt::format("{} bytes of {}, and the limit is {}", bytes, what, most));
}

void run_passes(Graph& graph) {
  simplify_branches(graph);
  const std::vector<Loop> loops = order_blocks(graph);
  propagate_copies(graph);
  remove_dead_code(graph);
  find_polling_loops(graph, loops);
  initialise_registers(graph);
}

void note_system_calls(Program& program) {
  using enum SystemCall;
  for (const Block& block : program.graph.blocks) {
    for (const Instruction& instruction : block.code) {
      if (instruction.op != Op::SystemCall) continue;
      const auto call = static_cast<SystemCall>(instruction.index);
      program.prints |= call == Print;
      program.uses_heap |= call == Malloc || call == AlignedMalloc || call == Free;
    }
  }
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
    std::vector<Routine> routines = lower(module, survey);
    mark_observing_calls(routines);
    for (Routine& routine : routines) run_passes(routine.graph);
    auto [graph, local_bytes, local_stride] = link(std::move(routines), survey);

    program.summary.local_bytes = local_bytes;
    check_size("parameters", program.summary.parameter_bytes, kMaxParameterBytes);
    check_size("shared memory", program.summary.shared_bytes, kMaxSharedPerBlock);
    check_size("local memory", local_stride, kMaxLocalPerThread);
    program.local_stride = local_stride;
    program.liveness = Liveness(graph);
    program.summary.live_registers = program.liveness.peak_words(graph);
    program.polls = std::ranges::any_of(graph.blocks, &Block::polls);
    program.graph = std::move(graph);
    note_system_calls(program);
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

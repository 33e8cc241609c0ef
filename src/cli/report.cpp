#include "cli/report.h"

#include <fmt/core.h>

#include <algorithm>

#include "ptx/parse.h"

namespace softwarp::cli {
namespace {

std::string opcode_of(const ptx::Instruction& instruction) {
  std::string opcode = instruction.spelling.substr(0, instruction.spelling.find('.'));
  const bool accesses = ptx::has_any(instruction.op, ptx::kLoads | ptx::kStores);
  if (accesses && instruction.space != ptx::Space::Generic) {
    opcode += fmt::format(".{}", ptx::spelling(instruction.space));
  }
  return opcode;
}

KernelReport report_kernel(const ptx::Module& module, const ptx::Function& kernel) {
  KernelReport report{&kernel, flow::summarise(module, kernel)};
  for (const ptx::Register& declared : kernel.registers) {
    ++report.registers[fmt::format(".{}", ptx::spelling(declared.type))];
  }
  for (const ptx::Instruction& instruction : kernel.body) ++report.opcodes[opcode_of(instruction)];
  return report;
}

}  // namespace

ModuleReport make_report(const image::Unit& unit, FileModules& modules) {
  const ptx::Source& source = modules.source_of(unit);
  ModuleReport report{source.name};
  for (const image::Listing& listing : unit.listings) report.targets.push_back(listing.target);
  try {
    report.module = std::make_unique<ptx::Module>(modules.complete(ptx::parse(source)));
  } catch (const ptx::Error& error) {
    report.error = error.diagnostic();
    return report;
  }
  // A link puts the other units' lines after this one's, and adds a line above each.
  const u64 last_line = std::ranges::count(source.text, '\n') + 2;
  for (const ptx::Variable& variable : report.module->variables) {
    if (variable.function == ptx::kNoIndex && variable.location.line <= last_line)
      report.variables.push_back(&variable);
  }
  for (const ptx::Function& function : report.module->functions) {
    if (function.is_kernel && function.is_defined && function.location.line <= last_line) {
      report.kernels.push_back(report_kernel(*report.module, function));
    }
  }
  return report;
}

std::string version_text(const ptx::Module& module) {
  return fmt::format("{}.{}", module.version / 10, module.version % 10);
}

std::string target_text(const ptx::Module& module) {
  for (const std::string& word : module.target_words) {
    if (word.starts_with("sm_")) return word;
  }
  return fmt::format("sm_{}", module.target);
}

}  // namespace softwarp::cli

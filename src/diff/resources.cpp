#include "diff/resources.h"

#include <algorithm>

#include "flow/summary.h"
#include "ptx/vocabulary.h"

namespace softwarp::diff {
namespace {

// "ld.global" for "ld.global.nc.f32", and "add" for "add.s32".
std::string family_of(std::string_view opcode) {
  const std::vector<std::string_view> parts = ptx::split(opcode, '.');
  std::string family(parts[0]);
  if (family != "ld" && family != "st" && family != "atom" && family != "red") return family;
  for (std::string_view part : parts) {
    part = part.substr(0, part.find(':'));
    if (part == "global" || part == "shared" || part == "local" || part == "const" ||
        part == "param") {
      return family + "." + std::string(part);
    }
  }
  return family;
}

}  // namespace

Resources ResourceCounter::count(const Definition& code) {
  Resources resources;
  std::unordered_map<u32, u64> opcodes;
  for (const Statement& statement : code.statements) {
    if (statement.role == Statement::Role::Instruction) ++opcodes[statement.opcode];
  }
  for (const auto& [opcode, count] : opcodes) {
    resources.mix[family_of(words_.word(opcode))] += count;
    resources.instructions += count;
  }
  for (u32 index = 0; index < code.values.size(); ++index) {
    resources.registers += code.values[index].is_register && code.values[index].owner == index;
  }

  const std::optional<ptx::Module>& module = program_.units[code.unit].module;
  if (!module || code.kind != Definition::Kind::Kernel) return resources;
  auto& functions = functions_[code.unit];
  if (functions.empty()) {
    for (const ptx::Function& function : module->functions) functions[function.name] = &function;
  }
  const flow::Summary summary = flow::summarise(*module, *functions.at(code.name));
  resources.shared_bytes = summary.shared_bytes;
  if (summary.obstacles.empty()) {
    resources.local_bytes = summary.local_bytes;
    resources.live_registers = summary.live_registers;
  }
  return resources;
}

}  // namespace softwarp::diff

#include "flow/survey.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "flow/limits.h"
#include "ptx/demangle.h"

namespace softwarp::flow {
namespace {

using Kind = ptx::Operand::Kind;
using ptx::Space;

constexpr u64 kDynamicSharedAlignment = 16;

class Surveyor {
 public:
  explicit Surveyor(const ptx::Module& module) : module_(module) {}

  Survey run(const ptx::Function& kernel) && {
    check_header(kernel);
    lay_out_parameters(kernel);
    if (visit(kernel, 0).instructions > kMaxInlinedInstructions) {
      refuse(kernel.location, fmt::format("the kernel has more than {} instructions once its "
                                          "calls are inlined",
                                          kMaxInlinedInstructions));
    }
    lay_out_shared();
    return std::move(survey_);
  }

 private:
  // Of a function with its calls inlined.
  struct Extent {
    u64 instructions = 0;
    u32 depth = 0;
    bool is_complete = false;
  };

  // Each cause is reported where it first occurs.
  void refuse(ptx::Location location, const std::string& message) {
    if (!causes_.insert(message).second) return;
    survey_.summary.obstacles.push_back(ptx::make_diagnostic(*module_.source, location, message));
  }

  void unsupported(ptx::Location location, std::string_view what) {
    refuse(location, fmt::format("{} is not supported", what));
  }

  void check_header(const ptx::Function& kernel) {
    if (module_.address_size != 64) unsupported(kernel.location, "'.address_size 32'");
    if (!kernel.is_defined) refuse(kernel.location, "the kernel is declared but not defined");
    for (const char* directive : {".explicitcluster", ".reqnctapercluster", ".blocksareclusters"}) {
      if (kernel.directives.contains(directive)) {
        unsupported(kernel.location, fmt::format("a launch in clusters ('{}')", directive));
      }
    }
  }

  void lay_out_parameters(const ptx::Function& kernel) {
    u64 end = 0;
    for (const ptx::Operand& parameter : kernel.parameters) {
      const ptx::Variable& variable = module_.variables[parameter.index];
      if (ptx::kind_of(variable.type) == ptx::TypeKind::Opaque) {
        unsupported(variable.location, fmt::format("a .{} parameter", spelling(variable.type)));
      }
      const u64 offset = round_up(end, variable.alignment);
      end = std::min<u64>(offset + variable.size, UINT32_MAX);
      survey_.parameter_offsets[parameter.index] = offset;
      survey_.summary.parameters.push_back({&variable, static_cast<u32>(offset)});
    }
    survey_.summary.parameter_bytes = end;
  }

  // Dynamic arrays all start where the static ones end.
  void lay_out_shared() {
    u64 end = 0;
    u64 dynamic_alignment = 1;
    std::vector<u32> dynamic;
    for (const u32 index : shared_) {
      const ptx::Variable& variable = module_.variables[index];
      if (variable.size == 0 || variable.linkage == ptx::Linkage::Extern) {
        dynamic.push_back(index);
        dynamic_alignment =
            std::max<u64>({dynamic_alignment, variable.alignment, kDynamicSharedAlignment});
        continue;
      }
      survey_.shared_offsets[index] = round_up(end, variable.alignment);
      end = survey_.shared_offsets[index] + variable.size;
    }
    survey_.summary.shared_bytes = round_up(end, dynamic_alignment);
    for (const u32 index : dynamic) survey_.shared_offsets[index] = survey_.summary.shared_bytes;
  }

  Extent visit(const ptx::Function& function, u32 depth) {
    if (const auto known = extents_.find(&function); known != extents_.end()) return known->second;
    extents_[&function] = {};
    Extent extent{function.body.size() + 1, 0, true};
    FrameLayout frame;
    for (const ptx::Instruction& instruction : function.body) {
      if (instruction.op == ptx::Op::Unsupported) {
        unsupported(instruction.location, instruction.unsupported);
        continue;
      }
      if (instruction.op == ptx::Op::Alloca || instruction.op == ptx::Op::StackSave ||
          instruction.op == ptx::Op::StackRestore) {
        unsupported(instruction.location, fmt::format("instruction '{}'", instruction.spelling));
      }
      for (const ptx::Operand& operand : instruction.operands) note(operand, function, frame);
      if (instruction.op != ptx::Op::Call) continue;
      const Extent inner = visit_call(instruction, depth + 1);
      extent.instructions =
          std::min(extent.instructions + inner.instructions, kMaxInlinedInstructions + 1);
      extent.depth = std::max(extent.depth, inner.depth + 1);
    }
    survey_.frames[&function] = std::move(frame);
    return extents_[&function] = extent;
  }

  Extent visit_call(const ptx::Instruction& call, u32 depth) {
    if (call.operands[1].kind != Kind::Function) {
      unsupported(call.location, "a call through a function pointer");
      return {};
    }
    const ptx::Function& callee = callee_of(module_, call);
    const std::string name = ptx::demangle(callee.name);
    if (!callee.is_defined) {
      unsupported(call.location, fmt::format("a call to the external function '{}'", name));
      return {};
    }
    const Extent extent = depth > kMaxCallDepth ? Extent{} : visit(callee, depth);
    if (depth + extent.depth > kMaxCallDepth) {
      refuse(call.location, fmt::format("calls are nested more than {} deep", kMaxCallDepth));
    } else if (!extent.is_complete) {
      unsupported(call.location, fmt::format("the recursive call to '{}'", name));
    }
    return extent;
  }

  void note(const ptx::Operand& operand, const ptx::Function& function, FrameLayout& frame) {
    for (const ptx::Operand& element : operand.elements) note(element, function, frame);
    if (operand.kind != Kind::Variable) return;
    const ptx::Variable& variable = module_.variables[operand.index];
    if (variable.space == Space::Shared) {
      shared_.insert(operand.index);
    } else if (variable.space == Space::Global || variable.space == Space::Const) {
      if (variable.linkage == ptx::Linkage::Extern) {
        refuse(operand.location, fmt::format("the external variable '{}' is not defined",
                                             ptx::demangle(variable.name)));
      }
    } else if (variable.function == ptx::kNoIndex) {
      unsupported(operand.location, "a .local variable at module scope");
    } else if (!frame.offsets.contains(operand.index) && !is_formal(operand.index, function)) {
      frame.offsets[operand.index] = round_up(frame.bytes, variable.alignment);
      frame.bytes = frame.offsets[operand.index] + variable.size;
      frame.alignment = std::max<u64>(frame.alignment, variable.alignment);
    }
  }

  // Formal parameters live with the launch, or in the caller's frame.
  bool is_formal(u32 variable, const ptx::Function& function) const {
    if (function.is_kernel) return survey_.parameter_offsets.contains(variable);
    const auto names_it = [&](const ptx::Operand& formal) {
      return formal.kind == Kind::Variable && formal.index == variable;
    };
    return std::ranges::any_of(function.parameters, names_it) ||
           std::ranges::any_of(function.results, names_it);
  }

  const ptx::Module& module_;
  Survey survey_;
  std::set<u32> shared_;
  std::set<std::string> causes_;
  std::unordered_map<const ptx::Function*, Extent> extents_;
};

}  // namespace

Survey survey_kernel(const ptx::Module& module, const ptx::Function& kernel) {
  return Surveyor(module).run(kernel);
}

const ptx::Function& callee_of(const ptx::Module& module, const ptx::Instruction& call) {
  const ptx::Function& named = module.functions[call.operands[1].index];
  return named.alias_of == ptx::kNoIndex ? named : module.functions[named.alias_of];
}

}  // namespace softwarp::flow

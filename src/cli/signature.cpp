#include "cli/signature.h"

#include <fmt/core.h>

#include "ptx/demangle.h"

namespace softwarp::cli {

bool is_scalar(const ptx::Variable& variable) {
  return variable.dimensions.empty() && variable.vector == 1;
}

std::string type_text(const ptx::Variable& variable) {
  std::string text = variable.vector > 1 ? fmt::format(".v{}", variable.vector) : "";
  text += fmt::format(".{}", ptx::spelling(variable.type));
  for (const u64 size : variable.dimensions) text += size == 0 ? "[]" : fmt::format("[{}]", size);
  return text;
}

std::string both_names(const std::string& name) {
  const std::string demangled = ptx::demangle(name);
  return demangled == name ? name : fmt::format("{} = {}", name, demangled);
}

std::string parameter_lines(const flow::Summary& summary, unsigned indent) {
  std::string lines;
  for (size_t index = 0; index < summary.parameters.size(); ++index) {
    const ptx::Variable& parameter = *summary.parameters[index].declaration;
    lines += fmt::format("\n{:{}}{:>2}  {:<9} {}", "", indent, index, type_text(parameter),
                         parameter.name);
  }
  return lines;
}

}  // namespace softwarp::cli

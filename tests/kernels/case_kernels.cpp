#include "kernels/case_kernels.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <set>
#include <span>

#include "base/geometry.h"

namespace softwarp::test {
namespace {

using ptx::Type;

constexpr size_t kMaxCellBytes = 32;

// Small kernels would pay the JIT's fixed cost too often, and large ones compile slowly.
constexpr size_t kStepsPerKernel = 32;
constexpr size_t kImmediateStepsPerKernel = 96;

u32 blocks_for(Feed feed, size_t cases) {
  return is_masked(feed) ? ceil_div(cases, kWarpSize) * kMasksPerCase : cases;
}

CaseKernel lay_out(std::string name, Feed feed, std::span<const Form> forms) {
  CaseKernel kernel{std::move(name), feed};
  for (const Form& form : forms) {
    kernel.blocks = std::max(kernel.blocks, blocks_for(feed, form.size()));
  }
  const auto slot = [&](size_t element_bytes) {
    const Slot added{kernel.buffer_bytes, element_bytes};
    kernel.buffer_bytes += element_bytes * kernel.blocks * kWarpSize;
    return added;
  };
  kernel.is_active = slot(1);
  for (const Form& form : forms) {
    Step step{form};
    const Case& first = form.front();
    for (const Literal& value : first.sources.registers)
      step.sources.push_back(slot(value.bytes()));
    for (const Literal& value : first.results.registers)
      step.results.push_back(slot(value.bytes()));
    size_t cell_bytes = 0;
    for (const Literal& value : first.sources.cell) cell_bytes += value.bytes();
    if (cell_bytes > kMaxCellBytes) throw std::runtime_error("a cell is too large");
    if (cell_bytes > 0) step.cell = slot(std::bit_ceil(cell_bytes));
    if (first.sources.carry) step.carry_in = slot(4);
    if (first.results.carry) step.carry_out = slot(4);
    kernel.steps.push_back(std::move(step));
  }
  return kernel;
}

// ptxas takes no constants in SIMD video instructions, nor a position of more than eight bits.
bool is_refused_as_constant(const Literal& value, const std::string& spelling) {
  const bool has_positions = spelling.starts_with("bfe.") || spelling.starts_with("bfi.");
  return spelling.starts_with('v') ||
         (has_positions && value.type == Type::U32 && value.bits > 255);
}

class KernelWriter {
 public:
  explicit KernelWriter(const CaseKernel& kernel) : kernel_(kernel) {}

  std::string write() {
    write_prologue();
    for (const Step& step : kernel_.steps) write_step(step);
    return fmt::format(
        ".visible .entry {0}(.param .u64 buffer) {{\n"
        "  .reg .pred %active, %p<{1}>;\n  .reg .b8 %b8_<{1}>;\n  .reg .b16 %b16_<{1}>;\n"
        "  .reg .b32 %lane, %first, %thread, %b32_<{1}>;\n"
        "  .reg .b64 %buffer, %own<33>, %common<33>, %b64_<{1}>;\n"
        "  .shared .align 32 .b8 shared_cells[{2}];\n  .local .align 32 .b8 local_cell[{3}];\n"
        "{4}  ret;\n}}\n",
        kernel_.name, next_register_ + 1, shared_bytes_ + 1, kMaxCellBytes, body_);
  }

 private:
  template <class... Arguments>
  void emit(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    body_ += "  " + fmt::format(format, std::forward<Arguments>(arguments)...) + ";\n";
  }

  std::string fresh(Type type) {
    if (type == Type::Pred) return fmt::format("%p{}", next_register_++);
    return fmt::format("%b{}_{}", ptx::bits_of(type), next_register_++);
  }

  // %ownN addresses this thread's element in a slot of N-byte elements, and %commonN lane 0's.
  void write_prologue() {
    emit("ld.param.u64 %buffer, [buffer]");
    emit("mov.u32 %lane, %tid.x");
    emit("mov.u32 %first, %ctaid.x");
    emit("mad.lo.u32 %thread, %first, 32, %lane");
    for (size_t size = 1; size <= kMaxCellBytes; size *= 2) {
      emit("mad.wide.u32 %own{0}, %thread, {0}, %buffer", size);
      emit("mad.wide.u32 %common{}, %first, {}, %buffer", size, size * kWarpSize);
    }
    emit("mov.pred %active, {}", load(Type::Pred, kernel_.is_active, "own"));
  }

  std::string load(Type type, Slot slot, std::string_view base) {
    const std::string loaded = fresh(type == Type::Pred ? Type::B16 : type);
    emit("ld.global.b{} {}, [%{}{}+{}]", slot.element_bytes * 8, loaded, base, slot.element_bytes,
         slot.offset);
    return type == Type::Pred ? to_predicate(loaded) : loaded;
  }

  std::string to_predicate(const std::string& number) {
    const std::string predicate = fresh(Type::Pred);
    emit("setp.ne.b16 {}, {}, 0", predicate, number);
    return predicate;
  }

  void store(Type type, Slot slot, const std::string& value) {
    const std::string stored = type == Type::Pred ? fresh(Type::B16) : value;
    if (type == Type::Pred) emit("selp.b16 {}, 1, 0, {}", stored, value);
    emit("st.global.b{} [%own{}+{}], {}", slot.element_bytes * 8, slot.element_bytes, slot.offset,
         stored);
  }

  // A constant in the instruction itself where PTX allows one, else moved to a register.
  std::string immediate(const Literal& value, const Case& in) {
    if (value.type == Type::F32) return fmt::format("0f{:08X}", value.bits);
    if (value.type == Type::F64) return fmt::format("0d{:016X}", value.bits);
    std::string number = ptx::is_signed(value.type)
                             ? std::to_string(sign_extend(value.bits, value.bytes() * 8))
                             : fmt::format("{:#x}", value.bits);
    const bool may_be_wider = in.spelling.starts_with("cvt") || in.spelling.starts_with("st");
    const bool is_wider = may_be_wider && !in.spelling.ends_with(ptx::spelling(value.type));
    if (ptx::is_integer(value.type) && value.bytes() > 1 && !is_wider &&
        !is_refused_as_constant(value, in.spelling)) {
      return number;
    }

    const std::string holder = fresh(value.type);
    if (value.type == Type::Pred) {
      emit("mov.pred {}, {}", holder, value.bits);
    } else if (value.bytes() == 1) {
      emit("cvt.u8.u32 {}, {}", holder, value.bits);
    } else {
      emit("mov.b{} {}, {}", value.bytes() * 8, holder, number);
    }
    return holder;
  }

  std::string source(const Literal& value, Slot slot, const Case& in) {
    if (kernel_.feed == Feed::Immediate) return immediate(value, in);
    return load(value.type, slot, kernel_.feed == Feed::Uniform ? "common" : "own");
  }

  struct Cell {
    std::string space;    // where the instruction finds it
    std::string home;     // its address there
    std::string operand;  // that address as the instruction takes it
  };

  Cell place_cell(const Step& step) {
    const std::string& spelling = step.cases.front().spelling;
    const auto names = [&](std::string_view word) { return spelling.find(word) != spelling.npos; };
    const size_t size = step.cell.element_bytes;
    const bool is_generic = !names(".global") && !names(".shared") && !names(".local");
    if (names(".local")) return {"local", "local_cell", "local_cell"};
    const bool is_shared = names(".shared") || (is_generic && kernel_.feed == Feed::Guard);
    if (!is_shared) {
      return {"global", "", fmt::format("%own{}+{}", size, step.cell.offset)};
    }
    const std::string base = fresh(Type::B64);
    const std::string home = fresh(Type::B64);
    emit("mov.u64 {}, shared_cells+{}", base, shared_bytes_);
    emit("mad.wide.u32 {}, %lane, {}, {}", home, size, base);
    shared_bytes_ += size * kWarpSize;
    if (!is_generic) return {"shared", home, home};
    const std::string generic = fresh(Type::B64);
    emit("cvta.shared.u64 {}, {}", generic, home);
    return {"shared", home, generic};
  }

  void copy_cell(const Cell& cell, Slot slot, bool inward) {
    if (cell.home.empty()) return;
    const size_t piece = std::min<size_t>(slot.element_bytes, 8);
    for (size_t at = 0; at < slot.element_bytes; at += piece) {
      const std::string value = fresh(ptx::type_of(ptx::TypeKind::Bits, piece * 8));
      const std::string outer = fmt::format("%own{}+{}", slot.element_bytes, slot.offset + at);
      const std::string inner = fmt::format("{}+{}", cell.home, at);
      emit("ld.{}.b{} {}, [{}]", inward ? "global" : cell.space, piece * 8, value,
           inward ? outer : inner);
      emit("st.{}.b{} [{}], {}", inward ? cell.space : "global", piece * 8, inward ? inner : outer,
           value);
    }
  }

  void write_instruction(const Case& form, const std::vector<std::string>& registers,
                         const Cell& cell) {
    const char* comma = form.results.pattern.empty() ? "" : ", ";
    std::string text = form.spelling + " ";
    size_t next = 0;
    for (const char c : form.results.pattern + comma + form.sources.pattern) {
      text += c == '$' ? registers.at(next++) : c == '@' ? cell.operand : std::string(1, c);
    }
    const size_t label = next_register_++;
    if (kernel_.feed == Feed::Branch) emit("@!%active bra SKIP{}", label);
    emit("{}{}", kernel_.feed == Feed::Guard ? "@%active " : "", text);
    if (kernel_.feed == Feed::Branch) body_ += fmt::format("SKIP{}:\n", label);
  }

  // Puts each result in the register of a source as wide as it, where there is one left.
  static void overlap(const Case& form, std::vector<std::string>& registers) {
    const std::vector<Literal>& results = form.results.registers;
    std::vector<Literal> sources = form.sources.registers;
    for (size_t i = results.size(); i-- > 0;) {
      const auto source =
          std::ranges::find(sources, bits_of(results[i].type),
                            [](const Literal& value) { return bits_of(value.type); });
      if (source == sources.end()) continue;
      registers[i] = registers[results.size() + (source - sources.begin())];
      source->type = Type::None;
    }
  }

  void write_step(const Step& step) {
    const Case& form = step.cases.front();
    std::vector<std::string> registers;
    for (size_t i = 0; i < step.results.size(); ++i) {
      // Lanes that skip the instruction must keep what the destination held.
      const Type type = form.results.registers[i].type;
      registers.push_back(is_masked(kernel_.feed) ? load(type, step.results[i], "own")
                                                  : fresh(type));
    }
    for (size_t i = 0; i < step.sources.size(); ++i) {
      registers.push_back(source(form.sources.registers[i], step.sources[i], form));
    }
    if (kernel_.feed == Feed::Uniform) overlap(form, registers);
    const Cell cell = form.sources.cell.empty() ? Cell{} : place_cell(step);
    copy_cell(cell, step.cell, true);
    if (form.sources.carry) {
      const std::string carry = source({Type::U32, *form.sources.carry}, step.carry_in, form);
      emit("add.cc.u32 {}, {}, 0xffffffff", fresh(Type::B32), carry);
    }

    write_instruction(form, registers, cell);

    if (form.results.carry) {
      const std::string carry = fresh(Type::B32);
      emit("addc.u32 {}, 0, 0", carry);
      store(Type::B32, step.carry_out, carry);
    }
    copy_cell(cell, step.cell, false);
    for (size_t i = 0; i < step.results.size(); ++i) {
      store(form.results.registers[i].type, step.results[i], registers[i]);
    }
  }

  const CaseKernel& kernel_;
  std::string body_;
  size_t next_register_ = 0;
  size_t shared_bytes_ = 0;
};

void add_kernels(CaseModule& module, Feed feed, std::span<const Form> forms, size_t batch) {
  for (size_t first = 0; first < forms.size(); first += batch) {
    CaseKernel kernel = lay_out(fmt::format("{}_{}", describe(feed), first), feed,
                                forms.subspan(first, std::min(batch, forms.size() - first)));
    module.source.text += KernelWriter(kernel).write();
    module.kernels.push_back(std::move(kernel));
  }
}

}  // namespace

std::string_view describe(Feed feed) {
  constexpr std::array kNames = {"branch", "guard", "uniform", "immediate"};
  return kNames[static_cast<size_t>(feed)];
}

CaseModule build_case_module(const ptx::Source& cases) {
  CaseModule module{{cases.name + ".ptx", ".version 8.8\n.target sm_100\n.address_size 64\n"}};
  const std::vector<Form> forms = parse_cases(cases);

  // Masked code is the slowest to compile, so a form has one of the two masked feeds.
  std::set<std::string> operations;
  std::vector<Form> guarded;
  std::vector<Form> branched;
  for (const Form& form : forms) {
    (operations.insert(without_types(form.front().spelling)).second ? guarded : branched)
        .push_back(form);
  }
  add_kernels(module, Feed::Guard, guarded, kStepsPerKernel);
  add_kernels(module, Feed::Branch, branched, kStepsPerKernel);
  add_kernels(module, Feed::Uniform, forms, kStepsPerKernel);

  std::vector<Form> singles;
  for (const Form& form : forms) {
    for (const Case& one : form) singles.push_back({one});
  }
  add_kernels(module, Feed::Immediate, singles, kImmediateStepsPerKernel);
  return module;
}

}  // namespace softwarp::test

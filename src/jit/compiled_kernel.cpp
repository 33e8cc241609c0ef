#include "jit/compiled_kernel.h"

#include "jit/backend.h"
#include "jit/saved_state.h"

namespace softwarp::jit {

CompiledKernel::CompiledKernel(const flow::Program& program, std::optional<Dim3> block, Simd simd)
    : plan_(program, block), decoder_(simd) {
  MachineCode code = compile(plan_, simd, decoder_, tables_);
  machine_code_ = std::move(code.owner);
  entry_ = code.entry;
}

void CompiledKernel::explain(isa::Access& access, const isa::Warp& warp) const {
  const flow::Instruction& instruction = *tables_.sites[access.compiled_site].instruction;
  const flow::Shape shape = tables_.sites[access.compiled_site].address;
  const bool is_window = flow::is_window(instruction.space);
  const auto bases = access.addresses;
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    const u64 value = lane_value(shape, reinterpret_cast<const std::byte*>(bases.data()),
                                 is_window ? sizeof(u32) : sizeof(u64), lane);
    access.addresses[lane] = window_base(warp, instruction.space) +
                             u64{lane} * window_stride(warp, instruction.space) +
                             (is_window ? sign_extend(value, 32) : value) + instruction.offset;
  }
  access.instruction = &instruction;
  access.compiled_site = 0;
}

}  // namespace softwarp::jit

// Runs blocks, one at a time: warp after warp, from barrier to barrier, on either engine.
#pragma once

#include "device/barriers.h"
#include "device/launch.h"
#include "device/limits.h"
#include "device/windows.h"
#include "interp/interpreter.h"

namespace softwarp::device {

class BlockRunner : private isa::BlockState {
 public:
  explicit BlockRunner(u32 worker);

  // Takes on the `block`th block of a launch. Null `compiled` means the interpreter.
  void start(Launch& next, u64 block, const jit::CompiledKernel* compiled);

  // Returns true when the block has finished, and false if it has polled for a while and others
  // should get a turn. Throws the kernel's fault as an Error.
  bool run();

 private:
  struct alignas(isa::kRegisterAlignment) Line {
    std::array<std::byte, isa::kRegisterAlignment> bytes;
  };

  void bind(Launch& next);
  void number_threads();
  void run_rounds();
  WarpMask run_compiled(WarpMask round);
  interp::Outcome attend_to_stop(isa::Warp& warp);
  interp::Outcome run_interpreted(isa::Warp& warp);
  interp::Interpreter& seat_in_interpreter(isa::Warp& warp);
  void hand_over(isa::Warp& warp, const jit::Stop& stop);
  void take_back(isa::Warp& warp);
  std::byte* saved_state(const isa::Warp& warp);

  Error fault();
  Error deadlock(const isa::Warp& warp) const;
  Error blame(Failure failure, const flow::Instruction& instruction, const isa::Warp& warp,
              unsigned lane, const std::string& what, const std::string& deed) const;
  [[noreturn]] static void on_trouble(isa::BlockState& block, isa::Trouble trouble,
                                      const flow::Instruction& instruction, unsigned lane);

  Windows windows_;
  Launch* launch_ = nullptr;
  u64 block_ = 0;
  const jit::CompiledKernel* compiled_ = nullptr;
  const interp::Code* interpreted_ = nullptr;
  std::vector<Line> saved_states_;
  std::vector<Line> registers_;

  std::vector<isa::Warp> warps_;
  WarpMask in_interpreter_ = 0;
  std::array<u32, kMaxThreadsPerBlock / kWarpSize> stops_{};  // of the other warps
  std::vector<interp::Interpreter> interpreters_;
  Barriers barriers_;
  WarpMask ready_ = 0;
  isa::Warp* running_ = nullptr;
  bool is_stuck_ = false;  // `running_` is
  std::optional<Error> trouble_;
};

}  // namespace softwarp::device

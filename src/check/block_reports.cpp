#include "check/block_reports.h"

#include <fmt/core.h>

#include "flow/access_size.h"

namespace softwarp::check {
namespace {

using ptx::Op;

constexpr u64 kMostErrorsInBlock = 1'000'000;

// By Distance.
constexpr std::array kRaces = {"between lanes of a warp, and right only in lockstep",
                               "between warps of a block", "between blocks"};
constexpr std::array kHarmlessRaces = {"between lanes of a warp, which all store one value",
                                       "between warps of a block, which all store one value",
                                       "between blocks, which all store one value"};

const char* summary_of(const Race& race, const AccessSite& site) {
  if (race.is_harmless) return kHarmlessRaces[static_cast<u8>(race.distance)];
  if (race.other_is_unfinished) return "with an asynchronous copy that has not been waited for";
  if (race.distance == Distance::Lanes && race.other_site == site.number) {
    return "between lanes of a warp, which store different values at once";
  }
  return kRaces[static_cast<u8>(race.distance)];
}

}  // namespace

std::string describe_access(const flow::Instruction& access, bool writes) {
  const char* verb = !writes ? "read" : access.is(ptx::kLoads) ? "atomic update" : "write";
  if (access.op == Op::CopyBytes) return fmt::format("bulk {}", verb);
  if (access.is(ptx::kCollective)) return fmt::format("matrix {}", verb);
  const bool is_narrow = access.modifiers.has_any({ptx::Mod::Cta, ptx::Mod::Cluster});
  return fmt::format("{}-byte {}{}", lane_bytes(access), verb,
                     is_narrow ? " with block scope" : "");
}

void BlockReports::count_error() {
  if (++errors_ == kMostErrorsInBlock) {
    launch_.abort(fmt::format("one block has met {} errors, and may never end", errors_));
  }
}

bool BlockReports::bad_access(Kind kind, const char* summary, const ShadowedStep& step,
                              const interp::Footprint& footprint, unsigned lane, Spot spot,
                              u64 count) {
  const flow::Instruction& access = step.instruction();
  const bool is_heard = launch_.report(kind, {summary, &access}, count, [&] {
    const u64 address = footprint.addresses[lane];
    std::string action =
        access.op == Op::SystemCall ? "free" : describe_access(access, footprint.writes);
    if (spot.region == nullptr) action += fmt::format(" at {:#x}", address);
    Finding finding{.deeds = {deed(action, access, step.thread(lane))}};
    const Allocations& allocations = launch_.checker().allocations();
    if (spot.region != nullptr) {
      finding.memory = regions_.describe(spot);
    } else if (const AllocationPtr near = allocations.find_near(address)) {
      finding.memory = allocations.describe(*near, address);
    }
    return finding;
  });
  if (is_heard && kind != Kind::Misaligned) count_error();
  return is_heard;
}

void BlockReports::undefined_source(const ShadowedStep& step, size_t source, const char* summary,
                                    const char* action) {
  const ShadowRegister& shadow = step.source_shadow(source);
  const Mask lanes = shadow.undefined_lanes() & step.active;
  if (lanes == 0) return;
  const u32 thread = step.thread(first_lane(lanes));
  const Origin& origin = shadow.origin(first_lane(lanes));
  const CheckedKernel::Sort sort{summary, &step.instruction(), origin.instruction};
  const bool is_heard = launch_.report(Kind::Uninitialized, sort, std::popcount(lanes), [&] {
    Deed load = deed("the value comes from this " + describe_access(*origin.instruction, false),
                     *origin.instruction, thread);
    load.thread.reset();
    return Finding{.deeds = {deed(action, step.instruction(), thread), load},
                   .memory = regions_.describe(origin.spot)};
  });
  if (is_heard) count_error();
}

void BlockReports::race(const Race& race, const AccessSite& site, Spot spot) {
  const flow::Instruction& own = launch_.kernel().instruction_of(site.number);
  const flow::Instruction& other = launch_.kernel().instruction_of(race.other_site);
  launch_.report(Kind::Race, {summary_of(race, site), &own, &other}, race.count, [&] {
    return Finding{.is_error = !race.is_harmless,
                   .deeds = {deed(describe_access(own, site.writes), own, race.thread),
                             launch_.deed("nothing orders it with this " +
                                              describe_access(other, race.other_writes),
                                          other, race.other_block, race.other_thread)},
                   .memory = regions_.describe(spot)};
  });
}

void BlockReports::bad_sync_mask(const isa::Step& step, Mask omitted, const u32* masks) {
  const unsigned lane = first_lane(omitted);
  const CheckedKernel::Sort sort{"a lane runs a warp operation whose mask omits it",
                                 &step.instruction()};
  launch_.report(Kind::BadSyncMask, sort, std::popcount(omitted), [&] {
    return Finding{.deeds = {deed(fmt::format("mask {:#010x} in lane {}, given", masks[lane], lane),
                                  step.instruction(), step.warp.index * kWarpSize + lane)}};
  });
}

void BlockReports::barrier_divergence(const isa::Step& step, const flow::Instruction& other,
                                      u32 other_thread) {
  const CheckedKernel::Sort sort{"threads of a block wait at different barriers",
                                 &step.instruction(), &other};
  launch_.report(Kind::BarrierDivergence, sort, std::popcount(step.active), [&] {
    const u32 thread = step.warp.index * kWarpSize + first_lane(step.active);
    return Finding{.deeds = {deed("wait", step.instruction(), thread),
                             deed("at the same time, a wait here", other, other_thread)}};
  });
}

}  // namespace softwarp::check

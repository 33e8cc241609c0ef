#include "device/device.h"

#include <fmt/core.h>

#include <future>

#include "device/fault_guard.h"
#include "device/output.h"

namespace softwarp::device {

Device::Device(const Options& options)
    : options_(options), memory_(options.devices), workers_(options.threads, options.spins) {}

std::string Device::statistics() const {
  return fmt::format("{}workers: {}\n", statistics_.table(), options_.threads);
}

void Device::start(std::shared_ptr<Launch> launch, std::function<void()> ended) {
  install_fault_handlers();
  workers_.start(std::move(launch), std::move(ended));
}

void Device::run(const std::shared_ptr<Launch>& launch) {
  const auto ended = std::make_shared<std::promise<void>>();
  start(launch, [ended] { ended->set_value(); });
  ended->get_future().wait();
  flush_output();
  if (launch->fault()) throw Error(*launch->fault());
}

}  // namespace softwarp::device

// What the tests of graphs and of stream capture share.
#pragma once

#include "cuda/fixture.h"

namespace softwarp {

using Nodes = std::vector<CUgraphNode>;

// Has an empty graph, a blocking stream, and four page-locked words of zeros.
class WithGraph : public InContext {
 public:
  void SetUp() override {
    InContext::SetUp();
    ASSERT_OK(cuGraphCreate(&graph, 0));
    stream = new_stream();
    words = pinned(4);
  }

  void TearDown() override {
    cuGraphDestroy(graph);
    for (CUgraphExec executable : executables_) cuGraphExecDestroy(executable);
    InContext::TearDown();
  }

  // One thread of a kernel that takes an address and perhaps a value. Valid until the next call.
  CUDA_KERNEL_NODE_PARAMS call_of(const char* name, CUdeviceptr address, std::uint32_t value = 0) {
    address_ = address;
    value_ = value;
    return {kernel(name), 1, 1, 1, 1, 1, 1, 0, arguments_};
  }

  CUgraphNode add_kernel(const Nodes& after, const CUDA_KERNEL_NODE_PARAMS& parameters) const {
    CUgraphNode node = nullptr;
    EXPECT_OK(cuGraphAddKernelNode(&node, graph, after.data(), after.size(), &parameters));
    return node;
  }

  CUgraphNode add_empty(const Nodes& after = {}) const {
    CUgraphNode node = nullptr;
    EXPECT_OK(cuGraphAddEmptyNode(&node, graph, after.data(), after.size()));
    return node;
  }

  CUgraphExec instantiate(CUgraph source, unsigned long long flags = 0) {
    EXPECT_OK(cuGraphInstantiate(&executables_.emplace_back(), source, flags));
    return executables_.back();
  }

  void run(CUgraphExec executable) const {
    EXPECT_OK(cuGraphLaunch(executable, stream));
    EXPECT_OK(cuStreamSynchronize(stream));
  }

  static Nodes nodes_of(CUgraph source) {
    size_t count = 0;
    EXPECT_OK(cuGraphGetNodes(source, nullptr, &count));
    Nodes nodes(count);
    EXPECT_OK(cuGraphGetNodes(source, nodes.data(), &count));
    return nodes;
  }

  static Nodes dependencies_of(CUgraphNode node) {
    Nodes nodes(8);
    size_t count = nodes.size();
    EXPECT_OK(cuGraphNodeGetDependencies(node, nodes.data(), nullptr, &count));
    nodes.resize(count);
    return nodes;
  }

  CUdeviceptr word(int index) const { return address_of(words + index); }

  CUgraph graph = nullptr;
  CUstream stream = nullptr;
  std::uint32_t* words = nullptr;

 private:
  CUdeviceptr address_ = 0;
  std::uint32_t value_ = 0;
  void* arguments_[2] = {&address_, &value_};
  std::vector<CUgraphExec> executables_;
};

}  // namespace softwarp

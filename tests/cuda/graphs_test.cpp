// Graphs that are built node by node.
#include <future>

#include "cuda/graph_fixture.h"

namespace softwarp {
namespace {

class Graphs : public WithGraph {
 public:
  CUgraphNode add_fill(const Nodes& after, CUdeviceptr address, unsigned value) const {
    const CUDA_MEMSET_NODE_PARAMS parameters{address, 0, value, 4, 1, 1};
    CUgraphNode node = nullptr;
    EXPECT_OK(cuGraphAddMemsetNode(&node, graph, after.data(), after.size(), &parameters, context));
    return node;
  }

  CUgraphNode add_copy(const Nodes& after, void* to, CUdeviceptr from) const {
    const CUDA_MEMCPY3D parameters{.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                                   .srcDevice = from,
                                   .dstMemoryType = CU_MEMORYTYPE_HOST,
                                   .dstHost = to,
                                   .WidthInBytes = 4,
                                   .Height = 1,
                                   .Depth = 1};
    CUgraphNode node = nullptr;
    EXPECT_OK(cuGraphAddMemcpyNode(&node, graph, after.data(), after.size(), &parameters, context));
    return node;
  }

  std::pair<CUgraphNode, CUdeviceptr> add_allocation(const Nodes& after, size_t bytes) const {
    CUDA_MEM_ALLOC_NODE_PARAMS parameters{
        .poolProps = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                      .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}},
        .bytesize = bytes};
    CUgraphNode node = nullptr;
    EXPECT_OK(cuGraphAddMemAllocNode(&node, graph, after.data(), after.size(), &parameters));
    return {node, parameters.dptr};
  }

  // Destroys the graph, and starts another.
  void start_again() {
    EXPECT_OK(cuGraphDestroy(graph));
    EXPECT_OK(cuGraphCreate(&graph, 0));
  }
};

TEST_F(Graphs, RunTheirNodesInTheOrderOfTheEdges) {
  const CUdeviceptr data = upload({0});
  std::uint32_t pageable = 0;
  CUgraphNode add = add_kernel({}, call_of("add", data, 5));
  CUgraphNode fill = add_fill({}, data, 100);
  ASSERT_OK(cuGraphAddDependencies(graph, &fill, &add, nullptr, 1));
  CUgraphNode copy = add_copy({add}, &pageable, data);
  const CUDA_HOST_NODE_PARAMS twice{[](void* p) { *static_cast<std::uint32_t*>(p) *= 2; },
                                    &pageable};
  CUgraphNode host = nullptr;
  ASSERT_OK(cuGraphAddHostNode(&host, graph, &copy, 1, &twice));
  CUgraphExec executable = instantiate(graph);
  start_again();
  run(executable);
  EXPECT_EQ(pageable, 210U);
}

TEST_F(Graphs, BranchesRunSideBySide) {
  for (int branch = 0; branch < 3; ++branch) add_kernel({}, call_of("await_flag", word(0)));
  add_kernel({add_empty()}, call_of("add", word(0), 1));
  run(instantiate(graph));
  EXPECT_EQ(words[0], 1U);
}

TEST_F(Graphs, LaunchesOfOneExecutableFollowEachOtherAndKeepTheirParameters) {
  CUgraphNode node = add_kernel({}, call_of("add", word(0), 1));
  CUgraphExec executable = instantiate(graph);
  CUstream other = new_stream();
  {
    const Gate gate(stream);
    EXPECT_OK(cuGraphLaunch(executable, stream));
    const auto changed = call_of("add", word(0), 10);
    EXPECT_OK(cuGraphExecKernelNodeSetParams(executable, node, &changed));
    EXPECT_OK(cuGraphLaunch(executable, other));
    EXPECT_OK(cuGraphExecDestroy(executable));
    EXPECT_EQ(cuStreamQuery(other), CUDA_ERROR_NOT_READY);
  }
  EXPECT_OK(cuStreamSynchronize(other));
  EXPECT_EQ(words[0], 11U);
  CUDA_KERNEL_NODE_PARAMS own{};
  ASSERT_OK(cuGraphKernelNodeGetParams(node, &own));
  EXPECT_EQ(*static_cast<std::uint32_t*>(own.kernelParams[1]), 1U);
  EXPECT_EQ(cuGraphLaunch(executable, stream), CUDA_ERROR_INVALID_VALUE);
}

TEST_F(Graphs, MoreLaunchesThanAStreamHoldsAllRun) {
  CUgraphNode first = add_kernel({}, call_of("add", word(0), 1));
  add_kernel({first}, call_of("add", word(0), 2));
  CUgraphExec executable = instantiate(graph);
  for (int launch = 1; launch < 5000; ++launch) ASSERT_OK(cuGraphLaunch(executable, stream));
  run(executable);
  EXPECT_EQ(words[0], 15000U);
}

TEST_F(Graphs, AFaultCancelsTheOtherBranches) {
  add_kernel({}, call_of("await_flag", word(0)));
  add_fill({add_kernel({}, call_of("give_up", 0))}, word(2), 1);
  CUgraphExec executable = instantiate(graph);
  standard_error_of([&] {
    EXPECT_OK(cuGraphLaunch(executable, stream));
    EXPECT_EQ(cuStreamSynchronize(stream), CUDA_ERROR_LAUNCH_FAILED);
  });
  EXPECT_EQ(words[2], 0U);
}

TEST_F(Graphs, EdgesAreCheckedAndListed) {
  CUgraphNode a = add_kernel({}, call_of("empty", 0));
  CUgraphNode b = add_empty({a});
  CUgraphNode c = add_kernel({b}, call_of("empty", 0));
  CUgraphNode node = nullptr;
  EXPECT_EQ(cuGraphAddEmptyNode(&node, graph, Nodes{a, a}.data(), 2), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuGraphAddDependencies(graph, &a, &b, nullptr, 1), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuGraphRemoveDependencies(graph, &a, &c, nullptr, 1), CUDA_ERROR_INVALID_VALUE);

  Nodes from(3, a);
  Nodes to(3, a);
  size_t count = 3;
  EXPECT_OK(cuGraphGetEdges(graph, from.data(), to.data(), nullptr, &count));
  EXPECT_EQ(count, 2U);
  EXPECT_EQ(from, (Nodes{a, b, nullptr}));
  EXPECT_EQ(to, (Nodes{b, c, nullptr}));

  const CUgraphEdgeData early{CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC, 0,
                              CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC};
  EXPECT_OK(cuGraphAddDependencies(graph, &a, &c, &early, 1));
  EXPECT_EQ(cuGraphNodeGetDependencies(c, from.data(), nullptr, &count), CUDA_ERROR_LOSSY_QUERY);
  EXPECT_OK(cuGraphRemoveDependencies(graph, &a, &c, &early, 1));
  EXPECT_OK(cuGraphDestroyNode(b));
  EXPECT_EQ(dependencies_of(c), Nodes{});
  EXPECT_OK(cuGraphGetRootNodes(graph, nullptr, &count));
  EXPECT_EQ(count, 2U);
  EXPECT_EQ(cuGraphDestroyNode(b), CUDA_ERROR_INVALID_VALUE);
}

TEST_F(Graphs, ACycleIsFoundAtInstantiation) {
  CUgraphNode a = add_empty();
  CUgraphNode b = add_empty({a});
  add_empty({b});
  ASSERT_OK(cuGraphAddDependencies(graph, &b, &a, nullptr, 1));
  CUgraphExec executable = nullptr;
  CUDA_GRAPH_INSTANTIATE_PARAMS parameters{};
  EXPECT_EQ(cuGraphInstantiateWithParams(&executable, graph, &parameters),
            CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(parameters.result_out, CUDA_GRAPH_INSTANTIATE_INVALID_STRUCTURE);
  EXPECT_THAT(parameters.hErrNode_out, testing::AnyOf(a, b));
}

TEST_F(Graphs, ClonesAndChildrenAreCopies) {
  CUgraphNode add = add_kernel({}, call_of("add", word(0), 1));
  CUgraph clone = nullptr;
  ASSERT_OK(cuGraphClone(&clone, graph));
  CUgraphNode twin = nullptr;
  ASSERT_OK(cuGraphNodeFindInClone(&twin, add, clone));
  CUgraphNode child = nullptr;
  ASSERT_OK(cuGraphAddChildGraphNode(&child, graph, &add, 1, clone));
  add_copy({child}, words + 1, word(0));
  const auto changed = call_of("add", word(0), 100);
  EXPECT_OK(cuGraphKernelNodeSetParams(twin, &changed));

  CUgraphExec executable = instantiate(graph);
  run(executable);
  EXPECT_EQ(words[1], 2U);
  EXPECT_OK(cuGraphExecChildGraphNodeSetParams(executable, child, clone));
  run(executable);
  EXPECT_EQ(words[1], 103U);

  CUgraph embedded = nullptr;
  ASSERT_OK(cuGraphChildGraphNodeGetGraph(child, &embedded));
  EXPECT_EQ(cuGraphDestroy(embedded), CUDA_ERROR_INVALID_VALUE);
  CUgraphNodeParams moved{.type = CU_GRAPH_NODE_TYPE_GRAPH,
                          .graph = {graph, CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE}};
  EXPECT_EQ(cuGraphAddNode(&child, embedded, nullptr, nullptr, 0, &moved),
            CUDA_ERROR_INVALID_VALUE);
  moved.graph.graph = clone;
  EXPECT_OK(cuGraphAddNode(&child, graph, nullptr, nullptr, 0, &moved));
  EXPECT_EQ(cuGraphDestroy(clone), CUDA_ERROR_INVALID_VALUE);
}

TEST_F(Graphs, AnUpdateChangesAllOrNothing) {
  CUgraphNode first = add_fill({}, word(0), 1);
  add_fill({first}, word(1), 2);
  CUgraphExec executable = instantiate(graph);
  CUgraphExecUpdateResultInfo info{};
  const auto expect_refusal = [&](CUgraphExecUpdateResult result, CUgraphNode node) {
    EXPECT_EQ(cuGraphExecUpdate(executable, graph, &info), CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
    EXPECT_EQ(info.result, result);
    EXPECT_EQ(info.errorNode, node);
    start_again();
  };
  add_empty();
  expect_refusal(CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, nullptr);
  CUgraphNode empty = add_empty();
  add_fill({empty}, word(1), 9);
  expect_refusal(CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED, empty);
  CUgraphNode taller = add_fill({}, word(0), 9);
  const CUDA_MEMSET_NODE_PARAMS rows{word(0), 8, 9, 4, 1, 2};
  ASSERT_OK(cuGraphMemsetNodeSetParams(taller, &rows));
  add_fill({taller}, word(1), 9);
  expect_refusal(CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED, taller);
  run(executable);
  EXPECT_EQ(Words(words, words + 2), (Words{1, 2}));

  // Nodes pair up by their edges, and keep the first graph's handles.
  CUgraphNode second = add_fill({}, word(1), 4);
  CUgraphNode earlier = add_fill({}, word(0), 3);
  ASSERT_OK(cuGraphAddDependencies(graph, &earlier, &second, nullptr, 1));
  EXPECT_OK(cuGraphExecUpdate(executable, graph, &info));
  EXPECT_OK(cuGraphNodeSetEnabled(executable, first, 0));
  run(executable);
  EXPECT_EQ(Words(words, words + 2), (Words{1, 4}));
  EXPECT_OK(cuGraphNodeSetEnabled(executable, first, 1));
  run(executable);
  EXPECT_EQ(words[0], 3U);
}

TEST_F(Graphs, EventNodesReachOutsideTheGraph) {
  CUevent before = new_event();
  CUevent after = new_event();
  CUgraphNode wait = nullptr;
  CUgraphNode record = nullptr;
  ASSERT_OK(cuGraphAddEventWaitNode(&wait, graph, nullptr, 0, before));
  CUgraphNode fill = add_fill({wait}, word(0), 7);
  ASSERT_OK(cuGraphAddEventRecordNode(&record, graph, &fill, 1, after));
  CUgraphExec executable = instantiate(graph);
  CUstream other = new_stream();
  {
    const Gate gate(other);
    EXPECT_OK(cuEventRecord(before, other));
    EXPECT_OK(cuGraphLaunch(executable, stream));
    EXPECT_EQ(cuEventQuery(after), CUDA_ERROR_NOT_READY);
  }
  EXPECT_OK(cuEventSynchronize(after));
  EXPECT_EQ(words[0], 7U);
}

TEST_F(Graphs, AnAllocationMustBeFreedBetweenLaunches) {
  const auto [node, address] = add_allocation({}, 4);
  add_fill({node}, address, 6);
  CUgraphExec executable = instantiate(graph);
  CUgraphExec second = nullptr;
  CUgraph clone = nullptr;
  EXPECT_NE(cuGraphInstantiate(&second, graph, 0), CUDA_SUCCESS);
  EXPECT_NE(cuGraphClone(&clone, graph), CUDA_SUCCESS);
  EXPECT_NE(cuGraphDestroyNode(node), CUDA_SUCCESS);
  EXPECT_EQ(cuMemFree(address), CUDA_ERROR_INVALID_VALUE);

  run(executable);
  EXPECT_EQ(cuGraphLaunch(executable, stream), CUDA_ERROR_INVALID_VALUE);
  EXPECT_OK(cuMemFree(address));
  run(executable);
  EXPECT_OK(cuMemFreeAsync(address, stream));
  EXPECT_OK(cuGraphExecDestroy(executable));

  executable = instantiate(graph, CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
  run(executable);
  run(executable);
  EXPECT_OK(cuGraphExecDestroy(executable));
  start_again();
  EXPECT_EQ(download(address, 1), Words{6});  // it outlives its graph

  CUgraphNode free = nullptr;
  ASSERT_OK(cuGraphAddMemFreeNode(&free, graph, nullptr, 0, address));
  EXPECT_EQ(cuGraphAddMemFreeNode(&free, graph, nullptr, 0, address), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuGraphAddMemFreeNode(&free, graph, nullptr, 0, upload({0})), CUDA_ERROR_INVALID_VALUE);
  run(instantiate(graph));
  EXPECT_EQ(cuMemFree(address), CUDA_ERROR_INVALID_VALUE);
}

TEST_F(Graphs, MemoryIsReusedOnlyAfterItsFreeNodeAndCanBeTrimmed) {
  constexpr size_t kBytes = 1 << 20;
  const auto add_free = [&](std::pair<CUgraphNode, CUdeviceptr> allocation) {
    CUgraphNode node = nullptr;
    EXPECT_OK(cuGraphAddMemFreeNode(&node, graph, &allocation.first, 1, allocation.second));
    return node;
  };
  const auto first = add_allocation({}, kBytes);
  CUgraphNode freed = add_free(first);
  const auto beside = add_allocation({first.first}, kBytes);
  const auto after = add_allocation({add_empty({freed})}, kBytes);
  EXPECT_NE(beside.second, first.second);
  EXPECT_EQ(after.second, first.second);
  add_free(after);

  const auto used = [] {
    cuuint64_t bytes = 0;
    EXPECT_OK(cuDeviceGetGraphMemAttribute(0, CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT, &bytes));
    return bytes;
  };
  EXPECT_OK(cuDeviceGraphMemTrim(0));
  EXPECT_EQ(used(), 0U);
  run(instantiate(graph));
  EXPECT_EQ(used(), 2 * kBytes);
  EXPECT_OK(cuDeviceGraphMemTrim(0));
  EXPECT_EQ(used(), kBytes);
}

TEST_F(Graphs, ALaunchKeepsUserObjectsAlive) {
  std::promise<void> destroyed;
  CUuserObject object = nullptr;
  ASSERT_OK(cuUserObjectCreate(
      &object, &destroyed,
      [](void* p) {
        std::promise<void>(std::move(*static_cast<std::promise<void>*>(p))).set_value();
      },
      2, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
  const std::future<void> is_destroyed = destroyed.get_future();
  EXPECT_OK(cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE));
  EXPECT_EQ(cuUserObjectRelease(object, 2), CUDA_ERROR_INVALID_VALUE);
  EXPECT_OK(cuUserObjectRelease(object, 1));
  CUgraphExec executable = instantiate(graph);
  {
    const Gate gate(stream);
    EXPECT_OK(cuGraphLaunch(executable, stream));
    EXPECT_OK(cuGraphExecDestroy(executable));
    start_again();
    EXPECT_OK(cuUserObjectRetain(object, 1));  // so it is still there
    EXPECT_OK(cuUserObjectRelease(object, 1));
  }
  is_destroyed.wait();
}

TEST_F(Graphs, PrintAsDot) {
  add_fill({add_kernel({}, call_of("empty", 0))}, word(0), 1);
  const std::string path = BINARY_DIR "/graph.dot";
  ASSERT_OK(cuGraphDebugDotPrint(graph, path.c_str(), 0));
  EXPECT_THAT(
      read_file(path),
      HasSubstr(
          "node_0 [label=\"KERNEL\nempty\"];\nnode_1 [label=\"MEMSET\"];\nnode_0 -> node_1;"));
  EXPECT_EQ(cuGraphDebugDotPrint(graph, BINARY_DIR, 0), CUDA_ERROR_OPERATING_SYSTEM);
}

TEST_F(Graphs, WhatNeedsTheDeviceToSteerIsRefusedByName) {
  CUgraphNodeParams conditional{.type = CU_GRAPH_NODE_TYPE_CONDITIONAL};
  CUgraphNode node = nullptr;
  CUgraphExec executable = nullptr;
  const std::string messages = standard_error_of([&] {
    EXPECT_EQ(cuGraphAddNode(&node, graph, nullptr, nullptr, 0, &conditional),
              CUDA_ERROR_NOT_SUPPORTED);
    EXPECT_EQ(cuGraphInstantiate(&executable, graph, CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH),
              CUDA_ERROR_NOT_SUPPORTED);
  });
  EXPECT_THAT(messages, HasSubstr("conditional graph node"));
  EXPECT_THAT(messages, HasSubstr("launching a graph from the device"));
}

}  // namespace
}  // namespace softwarp

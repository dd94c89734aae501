/* Every function that takes a kernel's address or a variable's symbol. Each call leaves something in `*out`
 * that shows which symbol it reached. The oldest headers lack some of them, so a few types are spelt out. */
#include "libraries.h"

#define USE(name)                                                                                            \
  static hipError_t name(void *function, const void *symbol, const void *other UNUSED, int *out)
#define UNUSED __attribute__((unused))
#define AS(model) ((__typeof__(model) *)function)

static const dim3 ONE = {1, 1, 1};

USE(launch_plainly) { return AS(hipLaunchKernel)(symbol, ONE, ONE, (void *[]){&out}, 0, NULL); }
USE(launch_with_events) {
  return AS(hipExtLaunchKernel)(symbol, ONE, ONE, (void *[]){&out}, 0, NULL, NULL, NULL, 0);
}
USE(launch_cooperatively) {
  return AS(hipLaunchCooperativeKernel)(symbol, ONE, ONE, (void *[]){&out}, 0, NULL);
}

USE(launch_configured) {
  struct {
    dim3 grid, block;
    size_t shared_bytes;
    hipStream_t stream;
    void *attributes;
    unsigned attribute_count;
  } config = {ONE, ONE, 0, NULL, NULL, 0};
  return ((hipError_t(*)(void *, const void *, void **))function)(&config, symbol, (void *[]){&out});
}

USE(launch_listed) {
  hipLaunchParams launch = {(void *)symbol, ONE, ONE, (void *[]){&out}, 0, NULL};
  static hipStream_t streams[64];
  int device;
  CHECK_OK(hipGetDevice(&device));
  if (!streams[device]) CHECK_OK(hipStreamCreate(&streams[device]));
  launch.stream = streams[device];
  return AS(hipExtLaunchMultiKernelMultiDevice)(&launch, 1, 0);
}

USE(launch_by_pointer) {
  CHECK_OK(hipConfigureCall(ONE, ONE, 0, NULL));
  CHECK_OK(hipSetupArgument(&out, sizeof out, 0));
  return AS(hipLaunchByPtr)(symbol);
}

USE(launch_as_function) {
  hipFunction_t found;
  hipError_t code = ((hipError_t(*)(hipFunction_t *, const void *))function)(&found, symbol);
  return code ? code : hipModuleLaunchKernel(found, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&out}, NULL);
}

USE(get_attributes) {
  hipFuncAttributes attributes = {0};
  hipError_t code = AS(hipFuncGetAttributes)(&attributes, symbol);
  *out = attributes.maxThreadsPerBlock;
  return code;
}

USE(set_attribute) {
  *out = 1;
  return AS(hipFuncSetAttribute)(symbol, hipFuncAttributeMaxDynamicSharedMemorySize, 64);
}

USE(set_config) {
  *out = 1;
  return AS(hipFuncSetCacheConfig)(symbol, 0);
}

USE(get_name) {
  const char *name = AS(hipKernelNameRefByPtr)(symbol, NULL);
  *out = name ? strlen(name) : 0;
  return hipSuccess;
}

USE(count_blocks) { return AS(hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags)(out, symbol, 64, 0, 0); }
USE(query_clusters) {
  struct {
    dim3 grid, block;
    size_t shared_bytes;
    void *stream, *attributes;
    unsigned attribute_count;
  } config = {ONE, ONE, 0, NULL, NULL, 0};
  hipError_t code = ((hipError_t(*)(int *, const void *, void *))function)(&(int){0}, symbol, &config);
  *out = code == hipSuccess;
  return code;
}

USE(choose_block) { return AS(hipOccupancyMaxPotentialBlockSize)(&(int){0}, out, symbol, 0, 0); }

USE(count_shared_memory) {
  int device;
  CHECK_OK(hipGetDevice(&device));
  if (device != 0) return hipSuccess; /* HIP 7.2 crashes on any other */
  size_t bytes = 0;
  hipError_t code = ((hipError_t(*)(size_t *, const void *, int, int))function)(&bytes, symbol, 1, 64);
  *out = bytes;
  return code;
}

USE(read_by_address) {
  void *address;
  hipError_t code = AS(hipGetSymbolAddress)(&address, symbol);
  return code ? code : hipMemcpy(out, address, sizeof *out, hipMemcpyDeviceToHost);
}

USE(get_size) {
  size_t size = 0;
  hipError_t code = AS(hipGetSymbolSize)(&size, symbol);
  *out = size;
  return code;
}

/* The forms without a stream ignore the last argument. */
USE(copy_from) {
  return AS(hipMemcpyFromSymbolAsync)(out, symbol, sizeof *out, 0, hipMemcpyDeviceToHost, NULL);
}

USE(copy_to) {
  *out = COUNTER_START;
  return AS(hipMemcpyToSymbolAsync)(symbol, out, sizeof *out, 0, hipMemcpyHostToDevice, NULL);
}

/* Graphs */

typedef struct {
  hipGraph_t graph;
  hipGraphNode_t node;
  hipGraphExec_t exec;
} graph;

/* hipGraphNodeParams */
typedef struct {
  int type; /* 0 for a kernel, since HIP 6 */
  int reserved[3];
  hipKernelNodeParams kernel;
  long long rest[32];
} any_params;

#define KERNEL_PARAMS(kernel) (&(hipKernelNodeParams){ONE, NULL, (void *)(kernel), ONE, (void *[]){&out}, 0})
#define ANY_PARAMS(address) (&(any_params){.type = 0, .kernel = *KERNEL_PARAMS(address)})
#define FROM(symbol) out, symbol, sizeof *out, 0, hipMemcpyDeviceToHost
#define TO(symbol) symbol, (*out = COUNTER_START, out), sizeof *out, 0, hipMemcpyHostToDevice
#define NEW_NODE &g.node, g.graph, NULL, 0

static hipError_t instantiate(graph *g) { return hipGraphInstantiate(&g->exec, g->graph, NULL, NULL, 0); }

static hipError_t run_graph(graph *g, hipError_t code) {
  if (!code && !g->exec) code = instantiate(g);
  if (!code) code = hipGraphLaunch(g->exec, NULL);
  CHECK_OK(hipDeviceSynchronize());
  if (g->exec) CHECK_OK(hipGraphExecDestroy(g->exec));
  CHECK_OK(hipGraphDestroy(g->graph));
  return code;
}

/* Makes a graph by these steps, each of which is skipped after a failure, and runs it. */
#define GRAPH_USE(name, first, second, third)                                                                \
  USE(name) {                                                                                                \
    graph g = {0};                                                                                           \
    CHECK_OK(hipGraphCreate(&g.graph, 0));                                                                   \
    hipError_t code = first;                                                                                 \
    if (!code) code = second;                                                                                \
    if (!code) code = third;                                                                                 \
    return run_graph(&g, code);                                                                              \
  }

#define OTHER_KERNEL hipGraphAddKernelNode(NEW_NODE, KERNEL_PARAMS(other))
#define OTHER_FROM hipGraphAddMemcpyNodeFromSymbol(NEW_NODE, FROM(other))
#define OTHER_TO hipGraphAddMemcpyNodeToSymbol(NEW_NODE, TO(other))

GRAPH_USE(add_kernel, 0, 0, AS(hipGraphAddKernelNode)(NEW_NODE, KERNEL_PARAMS(symbol)))
GRAPH_USE(add_any, 0, 0, AS(hipGraphAddKernelNode)(NEW_NODE, (void *)ANY_PARAMS(symbol)))
GRAPH_USE(add_from, 0, 0, AS(hipGraphAddMemcpyNodeFromSymbol)(NEW_NODE, FROM(symbol)))
GRAPH_USE(add_to, 0, 0, AS(hipGraphAddMemcpyNodeToSymbol)(NEW_NODE, TO(symbol)))
GRAPH_USE(set_kernel, OTHER_KERNEL, 0, AS(hipGraphKernelNodeSetParams)(g.node, KERNEL_PARAMS(symbol)))
GRAPH_USE(set_any, OTHER_KERNEL, 0, AS(hipGraphKernelNodeSetParams)(g.node, (void *)ANY_PARAMS(symbol)))
GRAPH_USE(set_from, OTHER_FROM, 0, AS(hipGraphMemcpyNodeSetParamsFromSymbol)(g.node, FROM(symbol)))
GRAPH_USE(set_to, OTHER_TO, 0, AS(hipGraphMemcpyNodeSetParamsToSymbol)(g.node, TO(symbol)))
GRAPH_USE(update_kernel, OTHER_KERNEL, instantiate(&g),
          AS(hipGraphExecKernelNodeSetParams)(g.exec, g.node, KERNEL_PARAMS(symbol)))
GRAPH_USE(update_any, OTHER_KERNEL, instantiate(&g),
          AS(hipGraphExecKernelNodeSetParams)(g.exec, g.node, (void *)ANY_PARAMS(symbol)))
GRAPH_USE(update_from, OTHER_FROM, instantiate(&g),
          AS(hipGraphExecMemcpyNodeSetParamsFromSymbol)(g.exec, g.node, FROM(symbol)))
GRAPH_USE(update_to, OTHER_TO, instantiate(&g),
          AS(hipGraphExecMemcpyNodeSetParamsToSymbol)(g.exec, g.node, TO(symbol)))

const symbol_use USES[] = {
    {"hipLaunchKernel", false, launch_plainly},
    {"hipLaunchKernel_spt", false, launch_plainly},
    {"hipExtLaunchKernel", false, launch_with_events},
    {"hipLaunchKernelExC", false, launch_configured},
    {"hipLaunchCooperativeKernel", false, launch_cooperatively},
    {"hipLaunchCooperativeKernel_spt", false, launch_cooperatively},
    {"hipLaunchCooperativeKernelMultiDevice", false, launch_listed},
    {"hipExtLaunchMultiKernelMultiDevice", false, launch_listed},
    {"hipLaunchByPtr", false, launch_by_pointer},
    {"hipGetFuncBySymbol", false, launch_as_function},
    {"hipFuncGetAttributes", false, get_attributes},
    {"hipFuncSetAttribute", false, set_attribute},
    {"hipFuncSetCacheConfig", false, set_config},
    {"hipFuncSetSharedMemConfig", false, set_config},
    {"hipKernelNameRefByPtr", false, get_name},
    {"hipOccupancyMaxActiveBlocksPerMultiprocessor", false, count_blocks},
    {"hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags", false, count_blocks},
    {"hipOccupancyMaxActiveClusters", false, query_clusters},
    {"hipOccupancyMaxPotentialClusterSize", false, query_clusters},
    {"hipOccupancyMaxPotentialBlockSize", false, choose_block},
    {"hipOccupancyAvailableDynamicSMemPerBlock", false, count_shared_memory},
    {"hipGraphAddKernelNode", false, add_kernel},
    {"hipGraphKernelNodeSetParams", false, set_kernel},
    {"hipGraphExecKernelNodeSetParams", false, update_kernel},
    {"hipGraphAddNode", false, add_any},
    {"hipGraphNodeSetParams", false, set_any},
    {"hipGraphExecNodeSetParams", false, update_any},
    {"hipGetSymbolAddress", true, read_by_address},
    {"hipGetSymbolSize", true, get_size},
    {"hipMemcpyFromSymbol", true, copy_from},
    {"hipMemcpyFromSymbol_spt", true, copy_from},
    {"hipMemcpyFromSymbolAsync", true, copy_from},
    {"hipMemcpyFromSymbolAsync_spt", true, copy_from},
    {"hipMemcpyToSymbol", true, copy_to},
    {"hipMemcpyToSymbol_spt", true, copy_to},
    {"hipMemcpyToSymbolAsync", true, copy_to},
    {"hipMemcpyToSymbolAsync_spt", true, copy_to},
    {"hipGraphAddMemcpyNodeFromSymbol", true, add_from},
    {"hipGraphAddMemcpyNodeToSymbol", true, add_to},
    {"hipGraphMemcpyNodeSetParamsFromSymbol", true, set_from},
    {"hipGraphMemcpyNodeSetParamsToSymbol", true, set_to},
    {"hipGraphExecMemcpyNodeSetParamsFromSymbol", true, update_from},
    {"hipGraphExecMemcpyNodeSetParamsToSymbol", true, update_to},
};
const size_t USE_COUNT = COUNT_OF(USES);

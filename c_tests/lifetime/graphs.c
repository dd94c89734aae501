/* Code that was unloaded during its capture stays only while a handle, a graph or an executable graph holds
 * it. */
#include "harness.h"

static hipStream_t stream;
static int *out;

static void prepare(void) {
  CHECK_OK(hipMalloc((void **)&out, sizeof *out));
  CHECK_OK(hipStreamCreate(&stream));
  start_counting();
}

/* A graph of `function`, during whose capture `unloaded` is unloaded. */
static hipGraph_t capture(hipFunction_t function, hipModule_t unloaded) {
  hipGraph_t graph;
  CHECK_OK(hipStreamBeginCapture(stream, hipStreamCaptureModeRelaxed));
  launch(function, out, stream);
  CHECK_OK(hipModuleUnload(unloaded));
  CHECK_OK(hipStreamEndCapture(stream, &graph));
  return graph;
}

static hipGraph_t sole_holder_of(int answer) {
  hipModule_t module = load(answering(answer));
  return capture(function_of(module, "answer"), module);
}

static hipGraphExec_t instantiate_and_destroy(hipGraph_t graph) {
  hipGraphExec_t executable;
  CHECK_OK(hipGraphInstantiate(&executable, graph, NULL, NULL, 0));
  CHECK_OK(hipGraphDestroy(graph));
  return executable;
}

static void run_and_destroy(hipGraphExec_t executable, int answer) {
  CHECK_OK(hipGraphLaunch(executable, stream));
  CHECK_OK(hipStreamSynchronize(stream));
  CHECK_EQ(read_device_int(out), answer);
  CHECK_OK(hipGraphExecDestroy(executable));
}

/* HIP keeps each stream's last kernel. */
static void check_no_code_is_left(void) {
  CHECK_OK(hipStreamDestroy(stream));
  CHECK_EQ(live_code(), 0);
}

TEST(a_second_handle_that_is_unloaded_during_a_capture_leaks_nothing, "hip 6+", "passes bare") {
  prepare();
  for (int answer = 1; answer < 20; answer++) {
    hipModule_t module = load(answering(answer));
    hipGraph_t graph = capture(function_of(module, "answer"), load(answering(answer)));
    run_and_destroy(instantiate_and_destroy(graph), answer);
    CHECK_OK(hipModuleUnload(module));
  }
  check_no_code_is_left();
}

TEST(code_goes_with_a_graph_that_was_never_instantiated, "hip 6+", "passes bare") {
  prepare();
  CHECK_OK(hipGraphDestroy(sole_holder_of(1)));
  check_no_code_is_left();
}

TEST(code_stays_for_an_executable_graph_and_goes_with_it, "hip 6+") {
  prepare();
  run_and_destroy(instantiate_and_destroy(sole_holder_of(1)), 1);
  hipGraph_t graph = sole_holder_of(2);
  hipGraphExec_t executable;
  CHECK_OK(hipGraphInstantiateWithFlags(&executable, graph, 0));
  CHECK_OK(hipGraphDestroy(graph));
  run_and_destroy(executable, 2);
  check_no_code_is_left();
}

TEST(code_stays_for_a_clone_and_for_a_parent_graph, "hip 6+") {
  prepare();
  hipGraph_t graph = sole_holder_of(1), clone, parent;
  CHECK_OK(hipGraphClone(&clone, graph));
  CHECK_OK(hipGraphDestroy(graph));
  CHECK_OK(hipGraphCreate(&parent, 0));
  CHECK_OK(hipGraphAddChildGraphNode(&(hipGraphNode_t){0}, parent, NULL, 0, clone));
  CHECK_OK(hipGraphDestroy(clone));
  run_and_destroy(instantiate_and_destroy(parent), 1);
  check_no_code_is_left();
}

TEST(an_update_exchanges_the_code_that_an_executable_graph_holds, "hip 6+") {
  prepare();
  hipGraphExec_t executable = instantiate_and_destroy(sole_holder_of(1));
  for (int answer = 2; answer < 6; answer++) {
    hipGraph_t graph = sole_holder_of(answer);
    CHECK_OK(hipGraphExecUpdate(executable, graph, &(hipGraphNode_t){0}, &(hipGraphExecUpdateResult){0}));
    CHECK_OK(hipGraphDestroy(graph));
    CHECK_EQ(live_code(), 1);
  }
  run_and_destroy(executable, 5);
  check_no_code_is_left();
}

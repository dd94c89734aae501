/* Calls from inside dlopen and dlclose, whose thread holds the dynamic loader's lock. */
#include <dlfcn.h>

#include "common.h"

static image code;
static hipModule_t plugins_module;
static flag leader_is_inside, constructor_runs;

static void *open_plugin(void) {
  void *plugin = dlopen(PLUGIN, RTLD_NOW | RTLD_LOCAL);
  CHECK(plugin);
  return plugin;
}

static void load_for_the_plugin(void) {
  raise_flag(&constructor_runs);
  plugins_module = load(code);
  function_of(plugins_module, "answer");
}

static void unload_for_the_plugin(void) { CHECK_OK(hipModuleUnload(plugins_module)); }

TEST(a_plugin_makes_the_first_call_in_its_constructor_and_unloads_in_its_destructor) {
  code = read_kernel("a.hsaco");
  trip_at("constructor", load_for_the_plugin);
  trip_at("destructor", unload_for_the_plugin);
  void *plugin = open_plugin();
  hipModule_t module = load(code);
  CHECK(function_of(module, "answer") == function_of(plugins_module, "answer"));
  CHECK_EQ(dlclose(plugin), 0);
  CHECK_EQ(stats_now().live_handles, 1);
  CHECK_EQ(answer_of(module), ANSWER_A);
}

static void *load_and_look_up(void *unused) {
  (void)unused;
  hipModule_t module = load(code);
  function_of(module, "answer");
  return module;
}

/* As HIP does when it opens its compiler library, or first touches a thread-local. */
static void need_the_loader(void) {
  raise_flag(&leader_is_inside);
  await_flag(&constructor_runs);
  CHECK(dlopen("libc.so.6", RTLD_NOW | RTLD_NOLOAD));
}

/* Each of the two threads waits for the other, until the constructor's deadline. */
static hipModule_t construct_while_another_thread_leads(void) {
  code = read_kernel("a.hsaco");
  start_counting();
  trip_at("hipModuleLoadData", need_the_loader);
  trip_at("constructor", load_for_the_plugin);
  pthread_t leader = start_thread(load_and_look_up);
  await_flag(&leader_is_inside);
  open_plugin();
  hipModule_t leaders_module = join_thread(leader);
  CHECK_EQ(answer_of(leaders_module), ANSWER_A);
  CHECK_EQ(answer_of(plugins_module), ANSWER_A);
  CHECK_EQ(real_loads(), 2);
  CHECK_EQ(live_code(), 1);
  return leaders_module;
}

static void check_the_module_leaves(hipModule_t leaders_module) {
  CHECK_OK(hipModuleUnload(leaders_module));
  CHECK_EQ(answer_of(plugins_module), ANSWER_A);
  unload_for_the_plugin();
  CHECK_EQ(live_code(), 0);
}

TEST(a_constructor_stops_waiting_for_a_load_that_needs_the_loader) {
  hipModule_t leaders_module = construct_while_another_thread_leads();
  CHECK_EQ(sharing_of(plugins_module), HIPSHIM_SHARING_YES);
  check_the_module_leaves(leaders_module);
}

TEST(a_constructor_stops_waiting_for_a_lazy_load_that_needs_the_loader, "HIPSHIM_LAZY=on") {
  check_the_module_leaves(construct_while_another_thread_leads());
}

static flag has_loaded;

static void *load_while_the_constructor_waits(void *unused) {
  CHECK_OK(hipModuleUnload(load(answering(1)))); /* HIP sets this thread up */
  raise_flag(&leader_is_inside);
  await_flag(&constructor_runs);
  load_and_look_up(unused);
  raise_flag(&has_loaded);
  return unused;
}

static void wait_for_the_other_threads_load(void) {
  raise_flag(&constructor_runs);
  await_flag(&has_loaded);
}

TEST(a_load_does_not_wait_for_another_threads_dlopen) {
  code = read_kernel("a.hsaco");
  trip_at("constructor", wait_for_the_other_threads_load);
  pthread_t loader = start_thread(load_while_the_constructor_waits);
  await_flag(&leader_is_inside);
  open_plugin();
  join_thread(loader);
  CHECK_EQ(stats_now().live_handles, 1);
}

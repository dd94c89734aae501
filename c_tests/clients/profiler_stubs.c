/* JAX's wheel links AMD's profiler libraries, which Debian does not package. These functions do nothing. */
#define STUB(name)                                                                                           \
  int name(void) { return 0; }

STUB(rocprofiler_assign_callback_thread)
STUB(rocprofiler_configure_buffer_tracing_service)
STUB(rocprofiler_configure_callback_tracing_service)
STUB(rocprofiler_context_is_valid)
STUB(rocprofiler_create_buffer)
STUB(rocprofiler_create_callback_thread)
STUB(rocprofiler_create_context)
STUB(rocprofiler_flush_buffer)
STUB(rocprofiler_force_configure)
STUB(rocprofiler_get_status_string)
STUB(rocprofiler_get_timestamp)
STUB(rocprofiler_iterate_callback_tracing_kind_operations)
STUB(rocprofiler_iterate_callback_tracing_kinds)
STUB(rocprofiler_query_available_agents)
STUB(rocprofiler_query_callback_tracing_kind_name)
STUB(rocprofiler_query_callback_tracing_kind_operation_name)
STUB(rocprofiler_start_context)
STUB(rocprofiler_stop_context)
STUB(roctracer_start)
STUB(roctracer_stop)

/* Preloaded behind the shim, it stands for a runtime that crashes on any code that it is given. */
#include <signal.h>

int hipModuleLoadData(void) { return raise(SIGSEGV); }
int hipLaunchKernel(void) { return raise(SIGSEGV); }

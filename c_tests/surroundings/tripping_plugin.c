#include "tripwire.h"

__attribute__((constructor)) static void opened(void) { cross("constructor"); }
__attribute__((destructor)) static void closed(void) { cross("destructor"); }

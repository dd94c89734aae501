#ifndef LATE_LIBRARY_H
#define LATE_LIBRARY_H

#define SOURCE_FILES 200

hipError_t launch_one_kernel(int *out);

#endif

/* Cases and checks. Include harness.h. */
#ifndef CHECK_H
#define CHECK_H

/* Defines a case. It runs in a process and an empty working directory of its own.
 * CMake reads the optional string tags after the name:
 *   "VAR=value"                   set in the environment
 *   "hip N", "hip N+"             run on those runtimes alone; several such tags add up
 *   "no asan"                     leave out of scripts/test-asan
 *   "passes bare [on hip N[+]]"   also run without the shim, to show that it expects what HIP does
 *   "crashes bare [on hip N[+]]"  also run without the shim, where it must die of a signal
 * N is a major version such as 7, or one release such as 7.14. "hip <N" means every runtime before N. */
#define TEST(...) DEFINE_CASE(__VA_ARGS__, "")
#define DEFINE_CASE(name, ...)                                                                               \
  static void test_##name(void);                                                                             \
  __attribute__((constructor)) static void register_##name(void) { register_case(#name, test_##name); }      \
  static void test_##name(void)

#define CHECK(condition) ((condition) ? (void)0 : fail_at(__FILE__, __LINE__, "%s", #condition))
#define CHECK_EQ(actual, expected)                                                                           \
  check_equal((long long)(actual), (long long)(expected), #actual, __FILE__, __LINE__)
#define CHECK_OK(call) CHECK_EQ(call, hipSuccess)

/* The call fails and leaves its code as the last error. This reads it, since on HIP 7 nothing else clears it.
 */
#define CHECK_FAILS(call)                                                                                    \
  do {                                                                                                       \
    const hipError_t failure = (call);                                                                       \
    if (failure == hipSuccess) fail_at(__FILE__, __LINE__, "%s succeeded", #call);                           \
    CHECK_EQ(hipGetLastError(), failure);                                                                    \
  } while (0)

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

void register_case(const char *name, void (*body)(void));
void check_equal(long long actual, long long expected, const char *what, const char *file, int line);
__attribute__((noreturn, format(printf, 3, 4))) void fail_at(const char *file, int line, const char *format,
                                                             ...);
__attribute__((noreturn)) void skip(const char *reason);

/* Says where in a loop this thread is, should a check fail. */
__attribute__((format(printf, 1, 2))) void context(const char *format, ...);

/* Runs `body` on `count` threads that start together, and waits for them. */
void run_threads(int count, void (*body)(int index));

/* Waits for a child process, and returns its status as waitpid gives it. */
int status_of(pid_t child);

#endif

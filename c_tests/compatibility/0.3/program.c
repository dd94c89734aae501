/* A user of what hipshim 0.3 adds to 0.2. Usage: program A.hsaco B.hsaco
 * Both files have a kernel `answer`, and B alone has `helper`. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HIPSHIM_NO_HIP_HEADERS
#include "hipshim.h"

hipError_t hipGetLastError(void);

#define EXPECT(condition) ((condition) ? (void)0 : give_up(__LINE__, #condition))
#define OK(call) EXPECT((call) == hipSuccess)

static void give_up(int line, const char *condition) {
  fprintf(stderr, "program.c:%d: %s\n", line, condition);
  exit(EXIT_FAILURE);
}

static void expect_in_report(unsigned format, const char *fragment) {
  char *text;
  OK(hipshim_get_report(format, &text));
  EXPECT(strstr(text, fragment));
  free(text);
}

int main(int argc, char **argv) {
  EXPECT(argc == 3);
  expect_in_report(HIPSHIM_FORMAT_JSON, "hipshim-report"); /* recording begins */

  hipModule_t first, second, other;
  hipFunction_t function;
  OK(hipModuleLoad(&first, argv[1]));
  OK(hipModuleLoad(&second, argv[1]));
  OK(hipModuleLoad(&other, argv[2]));
  OK(hipModuleGetFunction(&function, other, "helper"));
  EXPECT(hipModuleGetFunction(&function, second, "absent") == hipErrorNotFound);
  OK(hipModuleUnload(second));
  EXPECT(hipshim_module_load(&second, "\177ELF", 4, 0) != hipSuccess);
  OK(hipModuleGetFunction(&function, first, "answer")); /* with that error unread */
  (void)hipGetLastError();

  expect_in_report(HIPSHIM_FORMAT_JSON, "\"problems\"");
  expect_in_report(HIPSHIM_FORMAT_JSON, "\"targets\"");
  expect_in_report(HIPSHIM_FORMAT_JSON, "\"HIPSHIM_LAZY\"");
  expect_in_report(HIPSHIM_FORMAT_SUMMARY, "truncated-image");
  return EXIT_SUCCESS;
}

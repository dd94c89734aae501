/* What a TEST() has written to stderr so far. Include harness.h.
 * A case fails if it ends with a warning of the shim that it never asked about, or a fault of the GPU. */
#ifndef MESSAGES_H
#define MESSAGES_H

/* How many of the shim's lines start with `kind`, such as "warn[double-unload]", and hold every
 * further string given. "" counts them all. */
#define count_messages(...) count_matching_messages(__VA_ARGS__, (const char *)NULL)
#define CHECK_MESSAGE(...) CHECK(count_messages(__VA_ARGS__) > 0)

int count_matching_messages(const char *kind, ...);
void check_no_unexpected_message(int captured_stderr);

#endif

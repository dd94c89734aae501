hipshim_add_tests(errors SOURCES last_error.c sticky.c)

hipshim_add_tests(sharing SOURCES table.c files.c formats.c state.c threads.c)

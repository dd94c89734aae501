hipshim_add_tests(lifetime SOURCES capture.c keep.c attributes.c)

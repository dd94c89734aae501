hipshim_add_tests(rig SOURCES rig.c)

hipshim_add_tests(rig SOURCES rig.c)
hipshim_add_tests(rig_loader SOURCES loader_lock.c)

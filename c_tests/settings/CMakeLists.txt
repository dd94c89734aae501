hipshim_add_tests(settings SOURCES settings.c logging.c)

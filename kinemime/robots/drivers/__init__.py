"""Whatever takes commands and reports state: the simulators, behind one interface."""

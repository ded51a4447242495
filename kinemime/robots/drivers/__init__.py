"""Whatever takes commands and reports state: simulators and real robots, behind one interface."""

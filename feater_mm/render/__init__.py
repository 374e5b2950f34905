"""Drawing on the CPU, with no display, OpenGL or system library."""

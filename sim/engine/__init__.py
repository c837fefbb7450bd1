"""Running a Program's warps: generated code, lanes, the event queue and the recorder."""

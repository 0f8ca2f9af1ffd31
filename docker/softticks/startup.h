// What the environment asks of the library, and how it stays out of the recorded program's.
#pragma once

namespace softticks {

// Set when rr uses the CPU's own counter, which leaves softticks nothing to count.
inline bool hardware_counter = false;

// Selects the slow reference that the translator is tested against.
inline bool step_only = false;

// Set in a recording whose time slices may end at any instruction.
inline bool skids = false;

// Set in a replay that the service asks questions of. See docs/timeline.md.
inline bool has_timeline = false;

// Reads the SOFTTICKS_ variables, and removes them and the library from the environment.
void start_up();

}  // namespace softticks

// The two sockets over which the service drives a replay: rr's, and softticks' own.
#pragma once

namespace softticks::channel {

// Descriptors that the environment has named, or -1.
inline int debugger_fd = -1;
inline int control_fd = -1;

// Serves the service's requests until the debugger's socket is readable.
void serve_while_idle();

}  // namespace softticks::channel

// The life of a serving thread.
#pragma once

#include <grpcpp/completion_queue.h>

#include "server/rpc/server_call.h"

namespace headrace {

// Completes each Event from `queue`, whose calls are `calls`, until it is shut down.
//
// A thread that sleeps comes back with cold caches, which on a virtual machine can double a small
// call's time. So while calls follow each other closely, one thread waits for the next by polling.
void HandleEvents(grpc::CompletionQueue& queue, const CallList& calls);

}  // namespace headrace

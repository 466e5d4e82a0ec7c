// Moves tensors in chunks, and large ones in parts over several connections at once.
#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "client/cpp/internal/transport.h"
#include "headrace/array.h"

namespace headrace::client {

using TransferProgress = decltype(CallOptions::transfer_progress);

// Returns the stored tensor's id. `array` must have as many bytes as its dtype and shape say.
absl::StatusOr<std::string> UploadInParts(Transport& transport, const Array& array,
                                          const Limits& limits, const TransferProgress& progress);

// `into` must be the size of the stored tensor.
absl::Status DownloadInParts(Transport& transport, const std::string& id, std::span<std::byte> into,
                             const Limits& limits, const TransferProgress& progress);

}  // namespace headrace::client

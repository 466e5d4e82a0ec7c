// Storing and fetching tensors, under limits that may be shared with other calls.
#pragma once

#include <memory>

#include "client/cpp/internal/session.h"
#include "client/cpp/internal/transfers.h"
#include "headrace/stored.h"

namespace headrace::client {

// The handle to a tensor that the server has just stored.
StoredTensor Adopt(const std::shared_ptr<Session>& session, const std::string& id, v1::DType dtype,
                   const std::vector<int64_t>& shape);

absl::StatusOr<StoredTensor> StoreArray(const std::shared_ptr<Session>& session, const Array& array,
                                        const Limits& limits, const TransferProgress& progress);

absl::StatusOr<Array> FetchArray(Session& session, const StoredTensor& tensor, const Limits& limits,
                                 const TransferProgress& progress);

}  // namespace headrace::client

// Many operations for one call.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "headrace/options.h"

namespace headrace::client {

// Collects steps for Client::Run, which is where their mistakes are reported. Only what is fetched
// or kept leaves the call. Not thread-safe.
class Batch {
 public:
  Batch();
  Batch(Batch&&) noexcept;
  Batch& operator=(Batch&&) noexcept;
  ~Batch();

  Pending Im2col(const Tensor& x, const Im2colOptions& options);
  Pending Col2im(const Tensor& patches, const std::vector<int64_t>& size,
                 const Im2colOptions& options);
  Pending Gather(const std::string& expression, const Arguments& arguments,
                 const GatherOptions& options = {});
  Pending Solve(const Operator& a, const Field& b, const SolveOptions& options = {});
  Pending Apply(const Operator& a, const Tensor& x);

  // Has all outputs of that step come back, as Result::outputs.
  void Fetch(const Pending& step);

  // Has them stored instead, as Result::kept.
  void Keep(const Pending& step);

 private:
  friend class Client;
  struct Contents;
  std::unique_ptr<Contents> contents_;
};

}  // namespace headrace::client

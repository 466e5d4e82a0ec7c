// From the steps of a request to those of a program.
#pragma once

#include "headrace/v1/service.pb.h"
#include "server/ops/call.h"

namespace headrace {

// Plans each step, and decides what becomes of its outputs. Borrows all that it is given.
class ProgramBuilder {
 public:
  ProgramBuilder(Program& program, const wire::Payloads& payloads, Store& store,
                 const Caller& caller)
      : program_(program), payloads_(payloads), store_(store), caller_(caller) {}

  absl::Status Add(const v1::Step& step);

  // The id that each kept slot will have, in order.
  std::vector<std::string> TakeIds() { return std::move(ids_); }

 private:
  absl::Status AddOutputs(const Plan& plan, const v1::Delivery& delivery, bool fetch);

  Program& program_;
  const wire::Payloads& payloads_;
  Store& store_;
  const Caller& caller_;
  int64_t reply_bytes_ = 0;
  std::vector<std::string> ids_;
};

}  // namespace headrace

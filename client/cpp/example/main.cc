// Stores a table on a server, and gathers from it. Prints "61 21".
#include <iostream>

#include "headrace/client.h"

using headrace::client::Array;

absl::StatusOr<std::vector<float>> Gather(const headrace::client::Client& gpu) {
  const auto table = gpu.Put(Array::Of<float>({10, 20, 30}));
  if (!table.ok()) return table.status();
  const auto result =
      gpu.Gather("a[i] * 2 + 1", {{"a", *table}, {"i", Array::Of<int32_t>({2, 0})}});
  if (!result.ok()) return result.status();
  return result->outputs[0].ToVector<float>();
}

int main(int argc, char** argv) {
  const auto values = Gather(headrace::client::Client(argc > 1 ? argv[1] : "127.0.0.1:50051"));
  if (!values.ok()) {
    std::cerr << values.status() << '\n';
    return 1;
  }
  std::cout << values->at(0) << ' ' << values->at(1) << '\n';
}

// What Thrust spells as a transform over two permutation iterators: f(a[i], b[i]) for sorted i.
#include <algorithm>
#include <iostream>
#include <random>

#include "headrace/client.h"

using headrace::client::Array;
using headrace::client::Client;

// How many of the results equal those of a plain loop.
absl::StatusOr<int> CountRight(const Client& gpu) {
  std::mt19937 random(1);
  std::vector<float> a(1'000'000);
  std::vector<float> b(a.size());
  std::vector<int32_t> i(250'000);
  for (auto* source : {&a, &b}) std::ranges::generate(*source, [&] { return random() % 1000; });
  std::ranges::generate(i, [&] { return random() % a.size(); });
  std::ranges::sort(i);

  // The sources are stored, so that later calls need send only their indices.
  const auto stored_a = gpu.Put(Array::Of(a));
  const auto stored_b = gpu.Put(Array::Of(b));
  if (!stored_a.ok()) return stored_a.status();
  if (!stored_b.ok()) return stored_b.status();
  const auto result =
      gpu.Gather("a[i] * b[i] + 0.5", {{"a", *stored_a}, {"b", *stored_b}, {"i", Array::Of(i)}});
  if (!result.ok()) return result.status();
  const auto values = result->outputs[0].ToVector<float>();
  if (!values.ok()) return values.status();

  int right = 0;
  for (size_t k = 0; k < i.size(); ++k) right += values->at(k) == a[i[k]] * b[i[k]] + 0.5F;
  return right;
}

int main(int argc, char** argv) {
  const absl::StatusOr<int> right = CountRight(Client(argc > 1 ? argv[1] : "127.0.0.1:50051"));
  if (!right.ok()) {
    std::cerr << right.status() << '\n';
    return 1;
  }
  std::cout << *right << " of 250000 are right\n";
  return *right == 250'000 ? 0 : 1;
}

#include "kernels/gather/partition.h"

#include <algorithm>
#include <set>

#include "kernels/backend/buffer.h"

namespace headrace::gather {
namespace {

constexpr size_t kMaxViews = 12;
constexpr int kMaxFusedDepth = 512;

// How the parts read one node. Each view is a way to get from a part's position to the node's
// coordinates, and costs one copy of the node's code.
struct Demand {
  std::set<int> views;
  int depth = 0;
  bool complete = false;  // Every element is computed.
  bool needs_home = false;
};

class Cutter {
 public:
  explicit Cutter(const Graph& graph) : graph_(graph), demands_(graph.size()) {
    partition_.homes.resize(graph.size());
  }

  Partition Run() && {
    for (const int result : graph_.results) {
      const auto first_alike = std::ranges::find(graph_.results, graph_[result].shape,
                                                 [&](int node) { return graph_[node].shape; });
      demands_[result].views.insert(View(kResult, *first_alike));
      demands_[result].complete = true;
    }
    for (int node = graph_.size() - 1; node >= 0; --node) {
      Settle(node);
      if (!demands_[node].views.empty()) PassOn(node);
    }
    std::ranges::reverse(partition_.parts);
    std::ranges::reverse(partition_.checks);
    AddResultParts();
    return std::move(partition_);
  }

 private:
  // What a view may begin with, beside another view.
  static constexpr int kResult = -1;
  static constexpr int kOwnPart = -2;

  int View(int from, int through) {
    return views_.try_emplace({from, through}, views_.size()).first->second;
  }

  // Gives a node a part of its own if it needs one. All its readers have been seen.
  void Settle(int number) {
    const Node& node = graph_[number];
    Demand& demand = demands_[number];
    if (node.check.has_value()) partition_.checks.push_back(number);
    if (node.kind == Node::Kind::kInput) {
      partition_.homes[number] = {Place::Kind::kInput, static_cast<int64_t>(node.immediate)};
      return;
    }
    const bool reduces = node.kind == Node::Kind::kReduction;
    const bool too_dear = (demand.views.size() > kMaxViews || demand.depth > kMaxFusedDepth) &&
                          node.kind != Node::Kind::kConstant &&
                          node.kind != Node::Kind::kCoordinate;
    if (demand.needs_home || too_dear ||
        (reduces && (!demand.views.empty() || node.check.has_value()))) {
      const auto result = std::ranges::find(graph_.results, number);
      partition_.homes[number] = result == graph_.results.end()
                                     ? partition_.Reserve(node.bytes())
                                     : Place{Place::Kind::kOutput, result - graph_.results.begin()};
      partition_.parts.push_back({{number}, {*partition_.homes[number]}, true});
      demand = {.views = {View(kOwnPart, number)}, .complete = true};
    } else if (node.check.has_value() && !demand.complete && node.elements() > 0) {
      partition_.parts.push_back({{number}});
      demand.views.insert(View(kOwnPart, number));
      demand.complete = true;
    }
  }

  void PassOn(int number) {
    const Node& node = graph_[number];
    const Demand& own = demands_[number];
    const bool reduces = node.kind == Node::Kind::kReduction;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      Demand& demand = demands_[node.operands[i]];
      const bool is_source = node.kind == Node::Kind::kSubscript && i == 0;
      for (const int view : own.views) demand.views.insert(is_source ? View(view, number) : view);
      demand.depth = std::max(demand.depth, own.depth + 1);
      demand.complete |=
          own.complete && (reduces || node.elements() > 0) && !(is_source && node.skips_elements);
      demand.needs_home |= reduces && i == 1;
    }
  }

  void AddResultParts() {
    std::vector<Partition::Part> parts;
    for (int64_t output = 0; output < std::ssize(graph_.results); ++output) {
      const int node = graph_.results[output];
      const std::optional<Place>& home = partition_.homes[node];
      if (home.has_value() && home->kind == Place::Kind::kOutput && home->at == output) continue;
      auto part = std::ranges::find(parts, graph_[node].shape,
                                    [&](const auto& p) { return graph_[p.nodes[0]].shape; });
      if (part == parts.end()) part = parts.emplace(part);
      part->nodes.push_back(node);
      part->destinations.push_back({Place::Kind::kOutput, output});
    }
    partition_.parts.insert(partition_.parts.end(), parts.begin(), parts.end());
  }

  const Graph& graph_;
  std::vector<Demand> demands_;
  absl::flat_hash_map<std::pair<int, int>, int> views_;
  Partition partition_;
};

}  // namespace

Place Partition::Reserve(int64_t bytes) {
  const Place place = {Place::Kind::kWorkspace, workspace_bytes};
  workspace_bytes += RoundUp(std::max<int64_t>(bytes, 1), kAlignmentBytes);  // Places all differ.
  return place;
}

int Partition::CheckNumber(int node) const {
  return static_cast<int>(std::ranges::lower_bound(checks, node) - checks.begin());
}

Partition Cut(const Graph& graph) { return Cutter(graph).Run(); }

}  // namespace headrace::gather

#include "kernels/solve/grid/sweeps.h"

namespace headrace::grid {
namespace {

// The lattice less the last planes of its seams, and then the pieces of those planes.
std::vector<Colour> SplitAtSeams(const Lattice& lattice) {
  std::vector<Colour> boxes = {{.end = {lattice.size[0], lattice.size[1], lattice.size[2]}}};
  for (int axis = 0; axis < kAxes; ++axis) {
    if (!lattice.HasSeam(axis)) continue;
    for (size_t i = 0, count = boxes.size(); i < count; ++i) {
      Colour last = boxes[i];
      last.begin[axis] = --boxes[i].end[axis];
      boxes.push_back(last);
    }
  }
  return boxes;
}

}  // namespace

std::vector<Colour> RedAndBlack(const Lattice& lattice) {
  std::vector<Colour> colours;
  for (Colour box : SplitAtSeams(lattice)) {
    for (const int parity : {0, 1}) {
      box.parity = parity;
      colours.push_back(box);
    }
  }
  return colours;
}

std::vector<Colour> ColoursByParity(const Lattice& lattice) {
  std::vector<Colour> colours;
  for (const Colour& box : SplitAtSeams(lattice)) {
    for (int corner = 0; corner < 1 << kAxes; ++corner) {
      Colour colour = box;
      bool empty = false;
      for (int axis = 0; axis < kAxes; ++axis) {
        colour.begin[axis] += corner >> (kX - axis) & 1;
        empty |= colour.begin[axis] >= colour.end[axis];
      }
      if (!empty) colours.push_back(colour);
    }
  }
  return colours;
}

}  // namespace headrace::grid

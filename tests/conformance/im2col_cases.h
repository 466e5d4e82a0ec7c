// Geometries for the im2col and col2im tests.
#pragma once

#include <algorithm>
#include <array>
#include <random>

#include "absl/strings/str_cat.h"
#include "kernels/im2col/plan.h"
#include "tests/reference/im2col.h"

namespace headrace::testing {

using reference::Im2colAxis;
using reference::Im2colCase;

// In the order of their enums.
inline constexpr std::array<std::string_view, 3> kLayouts = {"columns", "rows",
                                                             "rows_channels_last"};
inline constexpr std::array<std::string_view, 5> kPadModes = {"constant", "edge", "reflect",
                                                              "symmetric", "wrap"};

inline WindowOptions OptionsOf(const Im2colCase& c) {
  WindowOptions options = {
      .pad_mode =
          static_cast<PadMode>(std::ranges::find(kPadModes, c.pad_mode) - kPadModes.begin() + 1),
      .layout =
          static_cast<PatchLayout>(std::ranges::find(kLayouts, c.layout) - kLayouts.begin() + 1),
      .channels_last = c.channels_last};
  for (const Im2colAxis& axis : c.axes) {
    options.kernel.push_back(axis.kernel);
    options.stride.push_back(axis.stride);
    options.dilation.push_back(axis.dilation);
    options.padding.push_back({axis.low, axis.high});
  }
  return options;
}

inline Shape SpatialShape(const Im2colCase& c) {
  Shape size;
  for (const Im2colAxis& axis : c.axes) size.push_back(axis.size);
  return size;
}

inline Shape ImageShape(const Im2colCase& c) {
  Shape shape = SpatialShape(c);
  shape.insert(c.channels_last ? shape.end() : shape.begin(), c.channels);
  shape.insert(shape.begin(), c.images);
  return shape;
}

inline Shape PatchShape(const Im2colCase& c) {
  if (c.layout == "columns") return {c.images, c.channels * c.taps(), c.windows()};
  return {c.images, c.windows(), c.channels * c.taps()};
}

inline std::string Describe(const Im2colCase& c) {
  std::string text =
      absl::StrCat(ToString(ImageShape(c)), c.channels_last ? " channels last " : " ", c.layout,
                   " ", c.pad_mode);
  for (const Im2colAxis& a : c.axes) {
    absl::StrAppend(&text, "; kernel ", a.kernel, " stride ", a.stride, " dilation ", a.dilation,
                    " padding ", a.low, "+", a.high);
  }
  return text;
}

// `c` in each layout, with channels first and last.
inline std::vector<Im2colCase> InEveryLayout(Im2colCase c) {
  std::vector<Im2colCase> cases;
  for (const std::string_view layout : kLayouts) {
    for (const bool channels_last : {false, true}) {
      c.layout = layout;
      c.channels_last = channels_last;
      cases.push_back(c);
    }
  }
  return cases;
}

// Three in four have enough patch cells for a GPU to cut them into tiles.
inline Im2colCase RandomCase(std::mt19937& random) {
  const auto draw = [&](int64_t low, int64_t high) {
    return std::uniform_int_distribution(low, high)(random);
  };
  while (true) {
    Im2colCase c = {.channels = draw(0, 2) == 0 ? draw(1, 70) : draw(1, 4),
                    .layout = std::string(kLayouts[draw(0, 2)]),
                    .channels_last = draw(0, 1) == 1,
                    .pad_mode = std::string(kPadModes[draw(0, 2) == 0 ? 0 : draw(0, 4)])};
    const int64_t rank = draw(1, 3);
    const int64_t unit = draw(0, 4) == 0 ? 2 : 1;  // Even geometries move elements in pairs.
    for (int a = 0; a < rank; ++a) {
      c.axes.push_back(
          {.size = unit * draw(1, draw(0, 3) == 0 ? 4 : std::array{4000, 90, 24}[rank - 1]),
           .kernel = unit * draw(1, 8 - 2 * rank + 1),
           .stride = unit * draw(1, draw(0, 1) == 0 ? 1 : 5),
           .low = unit * draw(0, draw(0, 5)),
           .high = draw(0, draw(0, 9)),
           .dilation = draw(1, draw(0, 1) == 0 ? 1 : 4)});
    }
    const auto too_short = [](const Im2colAxis& a) {
      return a.size + a.low + a.high <= a.dilation * (a.kernel - 1);
    };
    if (std::ranges::any_of(c.axes, too_short)) continue;
    const int64_t elements = c.channels * std::max(c.taps() * c.windows(), c.cells() / 4);
    if (elements > 300'000) continue;
    c.images = draw(1, 3) + (draw(0, 3) == 0 ? 0 : 40'000 / elements);
    return c;
  }
}

}  // namespace headrace::testing

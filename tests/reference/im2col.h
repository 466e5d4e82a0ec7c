// im2col and col2im, one cell at a time.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <numeric>
#include <string>
#include <vector>

namespace headrace::reference {

struct Im2colAxis {
  int64_t size;
  int64_t kernel;
  int64_t stride = 1;
  int64_t low = 0;
  int64_t high = 0;
  int64_t dilation = 1;

  int64_t windows() const { return (size + low + high - dilation * (kernel - 1) - 1) / stride + 1; }
};

struct Im2colCase {
  int64_t images = 1;
  int64_t channels = 1;
  std::vector<Im2colAxis> axes;
  std::string layout = "columns";
  bool channels_last = false;
  std::string pad_mode = "constant";

  int64_t Product(auto of_axis) const {
    int64_t product = 1;
    for (const Im2colAxis& axis : axes) product *= std::invoke(of_axis, axis);
    return product;
  }
  int64_t cells() const { return Product(&Im2colAxis::size); }
  int64_t taps() const { return Product(&Im2colAxis::kernel); }
  int64_t windows() const { return Product(&Im2colAxis::windows); }
};

// The cells of an axis in their padded order, with -1 for the constant. Walks out from each end.
inline std::deque<int64_t> PaddedCells(const Im2colAxis& axis, const std::string& mode) {
  std::deque<int64_t> cells(axis.size);
  std::iota(cells.begin(), cells.end(), 0);
  for (const int outward : {-1, 1}) {
    int64_t cell = outward < 0 ? 0 : axis.size - 1;
    int direction = outward;
    for (int64_t i = 0; i < (outward < 0 ? axis.low : axis.high); ++i) {
      if (mode == "constant") {
        cell = -1;
      } else if (mode == "wrap") {
        cell = (cell + direction + axis.size) % axis.size;
      } else if (0 <= cell + direction && cell + direction < axis.size) {
        cell += direction;
      } else if (mode != "edge" && axis.size > 1) {
        direction = -direction;
        if (mode == "reflect") cell += direction;
      }
      outward < 0 ? cells.push_front(cell) : cells.push_back(cell);
    }
  }
  return cells;
}

// Calls `visit(patch_cell, image_cell)` with flat positions, window by window. The constant is -1.
void ForEachPatchCell(const Im2colCase& c, auto visit) {
  const int64_t cells = c.cells();
  const int64_t taps = c.taps();
  const int64_t windows = c.windows();
  const int64_t patch = c.channels * taps;
  const bool columns = c.layout == "columns";
  const bool channel_first = c.layout != "rows_channels_last";
  std::vector<std::deque<int64_t>> padded;
  padded.reserve(c.axes.size());
  for (const Im2colAxis& axis : c.axes) padded.push_back(PaddedCells(axis, c.pad_mode));

  for (int64_t window = 0; window < windows; ++window) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      int64_t cell = 0;
      for (int64_t a = 0, windows_inside = windows, taps_inside = taps; a < std::ssize(c.axes);
           ++a) {
        const Im2colAxis& axis = c.axes[a];
        windows_inside /= axis.windows();
        taps_inside /= axis.kernel;
        const int64_t along = padded[a][window / windows_inside % axis.windows() * axis.stride +
                                        tap / taps_inside % axis.kernel * axis.dilation];
        cell = cell < 0 || along < 0 ? -1 : cell * axis.size + along;
      }
      for (int64_t n = 0; n < c.images; ++n) {
        for (int64_t channel = 0; channel < c.channels; ++channel) {
          const int64_t in_patch =
              channel_first ? channel * taps + tap : tap * c.channels + channel;
          const int64_t in_image =
              c.channels_last ? cell * c.channels + channel : channel * cells + cell;
          visit(n * windows * patch +
                    (columns ? in_patch * windows + window : window * patch + in_patch),
                cell < 0 ? -1 : n * c.channels * cells + in_image);
        }
      }
    }
  }
}

// `pad` is one element.
inline std::string Im2col(const Im2colCase& c, const std::string& x, const std::string& pad) {
  const int64_t bytes = std::ssize(pad);
  std::string patches(c.images * c.channels * c.taps() * c.windows() * bytes, '\0');
  ForEachPatchCell(c, [&](int64_t to, int64_t from) {
    (from < 0 ? pad : x).copy(&patches[to * bytes], bytes, from < 0 ? 0 : from * bytes);
  });
  return patches;
}

template <typename T>
std::vector<T> Col2im(const Im2colCase& c, const std::vector<T>& patches) {
  std::vector<T> images(c.images * c.channels * c.cells());
  ForEachPatchCell(c, [&](int64_t from, int64_t to) {
    if (to >= 0) images[to] += patches[from];
  });
  return images;
}

}  // namespace headrace::reference

// im2col of 2D images, one cell at a time.
#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace headrace::reference {

struct Im2colCase {
  int64_t images = 1;
  int64_t channels = 1;
  std::array<int64_t, 2> size;
  std::array<int64_t, 2> kernel;
  std::array<int64_t, 2> stride = {1, 1};
  std::array<int64_t, 2> padding = {0, 0};
  std::array<int64_t, 2> dilation = {1, 1};
  bool rows = false;
};

// Pads with zero bytes.
inline std::string Im2col(const Im2colCase& c, const std::string& x, int64_t element_bytes) {
  const auto count = [&](int a) {
    return (c.size[a] + 2 * c.padding[a] - c.dilation[a] * (c.kernel[a] - 1) - 1) / c.stride[a] + 1;
  };
  const int64_t windows = count(0) * count(1);
  const int64_t cells = c.channels * c.kernel[0] * c.kernel[1];
  std::string patches(c.images * windows * cells * element_bytes, '\0');
  for (int64_t n = 0; n < c.images; ++n) {
    for (int64_t window = 0; window < windows; ++window) {
      for (int64_t cell = 0; cell < cells; ++cell) {
        const int64_t channel = cell / (c.kernel[0] * c.kernel[1]);
        const int64_t y = window / count(1) * c.stride[0] - c.padding[0] +
                          cell / c.kernel[1] % c.kernel[0] * c.dilation[0];
        const int64_t x_at =
            window % count(1) * c.stride[1] - c.padding[1] + cell % c.kernel[1] * c.dilation[1];
        if (y < 0 || y >= c.size[0] || x_at < 0 || x_at >= c.size[1]) continue;
        const int64_t from = ((n * c.channels + channel) * c.size[0] + y) * c.size[1] + x_at;
        const int64_t to =
            n * windows * cells + (c.rows ? window * cells + cell : cell * windows + window);
        x.copy(&patches[to * element_bytes], element_bytes, from * element_bytes);
      }
    }
  }
  return patches;
}

}  // namespace headrace::reference

/* Transpositions against a plain loop. Both arrays end at a guard page, and the gaps between rows must survive. */
#include "vector_check.h"

#include "transpose.h"

static char *from_end, *to_end;

static void check(int size, int64_t rows, int64_t cols, int64_t from_row, int64_t to_row) {
  const int64_t from_bytes = ((rows - 1) * from_row + cols) * size, to_bytes = ((cols - 1) * to_row + rows) * size;
  char *from = from_end - from_bytes, *to = to_end - to_bytes, *expected = (char *)malloc((size_t)to_bytes);
  for (int64_t at = 0; at < from_bytes; at++) from[at] = (char)random_bits();
  memset(to, 7, (size_t)to_bytes), memset(expected, 7, (size_t)to_bytes);
  for (int64_t i = 0; i < rows; i++)
    for (int64_t j = 0; j < cols; j++)
      memcpy(expected + (j * to_row + i) * size, from + (i * from_row + j) * size, (size_t)size);
  if (size == 1) mpiopt_transpose(1, rows, cols, from, from_row, to, to_row);
  if (size == 2) mpiopt_transpose(2, rows, cols, from, from_row, to, to_row);
  if (size == 4) mpiopt_transpose(4, rows, cols, from, from_row, to, to_row);
  if (size == 8) mpiopt_transpose(8, rows, cols, from, from_row, to, to_row);
  CHECK(!memcmp(to, expected, (size_t)to_bytes), "%d x %d of size %d", (int)rows, (int)cols, size);
  free(expected);
}

int main(void) {
  static const int shapes[][2] = {{1, 1}, {1, 70}, {70, 1}, {64, 16}, {128, 512}, {67, 35}, {131, 531}};
  from_end = guarded_end(1 << 23), to_end = guarded_end(1 << 23);
  for (int size = 1; size <= 8; size *= 2)
    for (int s = 0; s < COUNT(shapes); s++)
      for (int gap = 0; gap <= 3; gap += 3)
        check(size, shapes[s][0], shapes[s][1], shapes[s][1] + gap, shapes[s][0] + gap);
  check(8, 1021, 515, 515, 1024); /* large enough to stream, to rows that start within a cache line */
  mpiopt_transpose(4, 0, 5, NULL, 5, NULL, 0);
  mpiopt_transpose(4, 5, -1, NULL, 0, NULL, 5);
}

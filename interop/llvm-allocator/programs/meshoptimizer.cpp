// Optimizes, simplifies, clusters and encodes a bumpy grid, and prints a hash of each result.
#include "meshoptimizer.h"
#include <cstdio>
#include <vector>

namespace {

template <typename T> void print(const char *Stage, const std::vector<T> &Items, size_t Count) {
  unsigned Hash = 0;
  for (size_t At = 0; At < Count; ++At)
    Hash = (Hash * 31) + Items[At];
  std::printf("%s: %zu, %08x\n", Stage, Count, Hash);
}

} // namespace

int main() {
  constexpr unsigned Side = 300;
  constexpr size_t Count = size_t{Side} * Side;
  constexpr size_t Stride = 3 * sizeof(float);
  std::vector<float> Points;
  std::vector<unsigned> Indices;
  for (unsigned At = 0; At < Count; ++At) {
    unsigned X = At % Side;
    unsigned Y = At / Side;
    float Height = static_cast<float>(((X * X) + (3 * Y * Y) + (X * Y)) % 1024) / 512;
    Points.insert(Points.end(), {static_cast<float>(X), static_cast<float>(Y), Height});
    if (X + 1 < Side && Y + 1 < Side)
      Indices.insert(Indices.end(), {At, At + 1, At + Side, At + Side, At + 1, At + Side + 1});
  }
  const size_t Size = Indices.size();
  meshopt_optimizeVertexCache(Indices.data(), Indices.data(), Size, Count);
  meshopt_optimizeOverdraw(Indices.data(), Indices.data(), Size, Points.data(), Count, Stride, 1.05F);
  meshopt_optimizeVertexFetch(Points.data(), Indices.data(), Size, Points.data(), Count, Stride);
  print("optimized", Indices, Size);

  std::vector<unsigned> Fewer(meshopt_stripifyBound(Size));
  print("simplified", Fewer,
        meshopt_simplify(Fewer.data(), Indices.data(), Size, Points.data(), Count, Stride, Size / 8, 1));
  print("strips", Fewer, meshopt_stripify(Fewer.data(), Indices.data(), Size, Count, ~0U));

  std::vector<meshopt_Meshlet> Meshlets(meshopt_buildMeshletsBound(Size, 64, 124));
  std::vector<unsigned char> Bytes(meshopt_encodeIndexBufferBound(Size, Count));
  print("meshlets", Fewer,
        meshopt_buildMeshlets(Meshlets.data(), Fewer.data(), Bytes.data(), Indices.data(), Size,
                              Points.data(), Count, Stride, 64, 124, 0.5F));

  size_t Packed = meshopt_encodeIndexBuffer(Bytes.data(), Bytes.size(), Indices.data(), Size);
  print("indices", Bytes, Packed);
  int Status = meshopt_decodeIndexBuffer(Indices.data(), Size, Bytes.data(), Packed);
  print("decoded", Indices, Size);
  Packed = meshopt_encodeVertexBuffer(Bytes.data(), Bytes.size(), Points.data(), Count, Stride);
  print("vertices", Bytes, Packed);
  return Status | meshopt_decodeVertexBuffer(Points.data(), Count, Stride, Bytes.data(), Packed);
}

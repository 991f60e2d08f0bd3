// Work that a library does: matrix products, factorisations, FFTs and sorting.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/abi.h"
#include "support/dtype.h"
#include "support/per_axis.h"

namespace nf {

/// The inner loop of a generalised ufunc, with NumPy's calling convention. Most are NumPy's own, so
/// numfuse gets NumPy's bits and the process keeps one BLAS thread pool.
struct Routine {
  using Loop = void (*)(char** operands, const intptr_t* extents, const intptr_t* strides,
                        void* data);
  static constexpr int kMaxOperands = 4;

  struct Operand {
    DType dtype;
    std::vector<int> core;  ///< Which of the loop's dimensions its last axes are.
  };
  enum class Kind : uint8_t {
    Matrices,  ///< It has threads of its own.
    Rows,      ///< It is given contiguous rows, and shared out over the threads.
  };

  std::string name;
  Loop loop;
  void* data;
  std::vector<Operand> operands;  ///< The last is the result.
  Kind kind;
  /// For each element of the largest operand, as in the table of elementwise operations.
  int cost;
};

/// The one that lists where a mask is true: (n)->(m), where m is the number of such places.
inline constexpr std::string_view kPositionsRoutine = "nonzero";
void findPositions(char** operands, const intptr_t* extents, const intptr_t*, void*);

/// Gives its number, which means nothing in another process. Callers take turns.
int32_t addRoutine(Routine routine);
const Routine& routineAt(int32_t number);
/// The inner loop of NumPy's ufunc `name` for these operands, the last of which is the result.
/// The embedding program supplies it, and throws an `Error` if there is none.
inline int32_t (*findRoutine)(std::string_view name, std::span<const DType> dtypes) = nullptr;

/// One call of a routine, over any leading axes that its operands share.
class RoutineCall {
 public:
  /// `constants` holds the routine's number and the count of leading axes, and then for each
  /// operand its offset, and the extent and stride of each axis.
  explicit RoutineCall(const int64_t* constants);

  const Routine& routine() const { return routine_; }
  const std::string& name() const { return routine_.name; }
  double work() const { return work_; }
  int64_t scratchBytes() const;
  void launch(const abi::Binding* buffers, char* scratch) const noexcept;

  // The leading axes, taken as rows of calls.
  using Pointers = std::array<char*, Routine::kMaxOperands>;
  int64_t batchRows() const;
  int64_t batchLength() const { return axes_.back().extent; }
  int64_t batchStride(size_t operand) const { return axes_.back().strides[operand]; }
  Pointers operandsAt(const abi::Binding* buffers, int64_t row, int64_t index) const;
  /// The extent and the stride of one of an operand's last axes.
  std::pair<int64_t, int64_t> coreAxis(size_t operand, size_t axis) const;

 private:
  using PerOperand = std::array<int64_t, Routine::kMaxOperands>;
  using Extents = std::array<intptr_t, 4>;
  struct Axis {
    int64_t extent;
    PerOperand strides;
  };

  void mergeAxes();
  void runBlock(Pointers operands, int64_t count, const Extents& sizes, char* scratch) const;
  bool launchSmallProducts(const abi::Binding* buffers) const noexcept;

  const Routine& routine_;
  PerOperand offsets_{};
  /// From the widest stride to the narrowest. The loop itself runs along the last.
  PerAxis<Axis> axes_;
  Extents coreExtents_{};
  PerAxis<intptr_t> coreStrides_;
  /// The bytes of one row, for each operand that goes through scratch memory.
  PerOperand stagedBytes_{};
  int64_t block_ = 1;  ///< How far along the last axis one call of the loop goes.
  double work_ = 1;
};

}  // namespace nf
